#include "server/worker/suspicion.hpp"

#include <algorithm>

namespace millrace::server {
namespace {

constexpr int fault_weight = 2;
/// Three faults, or six kills, which may well be an operator's.
constexpr int damning_weight = 6;

int weight_of(const Death& death) {
  return death.is_fault ? fault_weight : 1;
}

}  // namespace

void Suspicion::add(const std::shared_ptr<Death>& death, double after_s, bool was_alone) {
  longest_run_s_ = std::max(longest_run_s_, after_s);
  deaths_.push_back(death);
  lone_weight_ += was_alone ? weight_of(*death) : 0;
}

int Suspicion::weight() const {
  int sum = 0;
  for (const std::shared_ptr<Death>& death : deaths_) {
    sum += death->is_explained ? 0 : weight_of(*death);
  }
  return sum;
}

bool Suspicion::needs_trial(bool is_long) const {
  return weight() >= (is_long ? damning_weight : fault_weight);
}

double Suspicion::trial_s(bool is_long) const {
  const double ample_s = 2 * longest_run_s_ + 2;
  return is_long ? ample_s : std::min(ample_s, most_short_trial_s_);
}

void Suspicion::acquit() {
  deaths_.clear();
  most_short_trial_s_ *= 4;
}

bool Suspicion::is_guilty() const {
  return lone_weight_ >= damning_weight;
}

void Suspicion::take_the_blame() const {
  for (const std::shared_ptr<Death>& death : deaths_) {
    death->is_explained = true;
  }
}

}  // namespace millrace::server
