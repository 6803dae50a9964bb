#include "server/worker/suspicion.hpp"

namespace millrace::server {
namespace {

/// Three faults, or six kills, which may well be an operator's.
constexpr int damning_weight = 6;

int weight_of(const Death& death) {
  return death.is_fault ? 2 : 1;
}

}  // namespace

void Suspicion::add(const std::shared_ptr<Death>& death, bool was_alone) {
  deaths_.push_back(death);
  lone_weight_ += was_alone ? weight_of(*death) : 0;
}

bool Suspicion::must_run_alone(bool is_large) const {
  int weight = 0;
  for (const std::shared_ptr<Death>& death : deaths_) {
    weight += death->is_explained ? 0 : weight_of(*death);
  }
  return weight >= (is_large ? damning_weight : 1);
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
