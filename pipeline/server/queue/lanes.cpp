#include "server/queue/lanes.hpp"

#include <algorithm>
#include <optional>

#include "server/pause.hpp"
#include "server/refusal.hpp"
#include "server/words.hpp"

namespace millrace::server {
namespace {

/// A full disk must lose no outcome, so this tries until the queue takes it.
template <typename Action>
void persist(const std::stop_token& stop, const Action& action) {
  do {
    try {
      action();
      return;
    } catch (...) {
      log_line("the queue fails: " + plain_string(current_error().what()));
      pause_for(2, stop);
    }
  } while (!stop.stop_requested());
}

}  // namespace

Lanes::Lanes(Queue& queue, Supervisor& supervisor, const Settings& settings)
    : queue_(queue), supervisor_(supervisor) {
  for (const JobSize size : {JobSize::small, JobSize::medium, JobSize::large}) {
    const int places = std::max(2, settings.threads() / (size == JobSize::small ? 1 : 8));
    for (int place = 0; place < places; ++place) {
      threads_.emplace_back([this, size](const std::stop_token& stop) { take_jobs(size, stop); });
    }
  }
  threads_.emplace_back([&queue, age_s = settings.keep_days * 86'400](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      persist(stop, [&] { queue.expire(age_s); });
      pause_for(std::clamp(age_s, 0.1, 60.0), stop);
    }
  });
}

void Lanes::stop() {
  std::ranges::for_each(threads_, &std::jthread::request_stop);
}

void Lanes::take_jobs(JobSize size, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::optional<Queue::Claim> claim;
    persist(stop, [&] { claim = queue_.claim(size, stop); });
    if (claim) {
      const Outcome outcome = run(*claim, size, stop);
      persist(stop, [&] { record(*claim, outcome); });
    }
  }
}

Outcome Lanes::run(const Queue::Claim& claim, JobSize size, const std::stop_token& stop) {
  try {
    Order order{claim.id, size, read_submission(claim.body), claim.is_rerun};
    if (!order.submission.preset.empty()) {
      order.submission.text = claim.preset_text;
    }
    return supervisor_.run(std::move(order), [&] {
      return stop.stop_requested() || claim.cancelled.stop_requested();
    });
  } catch (...) {
    return Outcome::failure(current_refusal());
  }
}

void Lanes::record(const Queue::Claim& claim, const Outcome& outcome) {
  switch (outcome.kind) {
    case Outcome::Kind::done:
      queue_.end(claim.id, "done", std::nullopt, outcome.report);
      break;
    case Outcome::Kind::failed:
      queue_.end(claim.id, "failed", Error(outcome.error_kind, outcome.error), outcome.report);
      log_line(fmt::format("job {} failed: {}", claim.id, plain_string(outcome.error)));
      break;
    case Outcome::Kind::too_large:
      queue_.put_back_as(outcome.size, claim.id, claim.is_rerun);
      break;
    case Outcome::Kind::withdrawn:
      if (claim.cancelled.stop_requested()) {
        queue_.end(claim.id, "cancelled", std::nullopt, outcome.report);
      } else {
        queue_.put_back(claim.id);
      }
      break;
  }
}

}  // namespace millrace::server
