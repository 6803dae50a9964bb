#include "server/queue/runner.hpp"

#include <algorithm>
#include <optional>

#include "server/http_error.hpp"
#include "server/system.hpp"

namespace millrace::server {
namespace {

/// Retries an action on the queue until it succeeds, so that a full disk loses no outcome.
template <typename Action>
void retry_until_stopped(const std::stop_token& stop, const Action& action) {
  do {
    try {
      action();
      return;
    } catch (...) {
      log_line("the queue fails: " + ascii_quoted(current_error().what()));
      interruptible_sleep(2, stop);
    }
  } while (!stop.stop_requested());
}

}  // namespace

QueueRunner::QueueRunner(Queue& queue, Supervisor& supervisor, const Settings& settings)
    : queue_(queue), supervisor_(supervisor) {
  for (const JobSize size : {JobSize::small, JobSize::medium, JobSize::large}) {
    const int thread_count = std::max(2, settings.threads() / (size == JobSize::small ? 1 : 8));
    for (int index = 0; index < thread_count; ++index) {
      threads_.emplace_back([this, size](const std::stop_token& stop) { run_jobs(size, stop); });
    }
  }
  threads_.emplace_back([&queue, age_s = settings.keep_days * 86'400](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      retry_until_stopped(stop, [&] { queue.expire(age_s); });
      interruptible_sleep(std::clamp(age_s, 0.1, 60.0), stop);
    }
  });
}

void QueueRunner::stop() {
  std::ranges::for_each(threads_, &std::jthread::request_stop);
}

void QueueRunner::run_jobs(JobSize size, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::optional<Queue::Claim> claim;
    retry_until_stopped(stop, [&] { claim = queue_.claim(size, stop); });
    if (claim) {
      const Outcome outcome = run(*claim, size, stop);
      retry_until_stopped(stop, [&] { record(*claim, outcome); });
    }
  }
}

Outcome QueueRunner::run(const Queue::Claim& claim, JobSize size, const std::stop_token& stop) {
  try {
    Assignment assignment{claim.id, size, read_submission(claim.body), claim.is_rerun};
    if (!assignment.submission.preset.empty()) {
      assignment.submission.text = claim.preset_text;
    }
    return supervisor_.run(std::move(assignment), [&] {
      return stop.stop_requested() || claim.cancelled.stop_requested();
    });
  } catch (...) {
    return Outcome::failure(current_http_error());
  }
}

void QueueRunner::record(const Queue::Claim& claim, const Outcome& outcome) {
  switch (outcome.kind) {
    case Outcome::Kind::done:
      queue_.end(claim.id, "done", std::nullopt, outcome.report);
      break;
    case Outcome::Kind::failed:
      queue_.end(claim.id, "failed", Error(outcome.error_kind, outcome.error), outcome.report);
      log_line(fmt::format("job {} failed: {}", claim.id, ascii_quoted(outcome.error)));
      break;
    case Outcome::Kind::too_large:
      queue_.requeue_as(outcome.size, claim.id, claim.is_rerun);
      break;
    case Outcome::Kind::stopped:
      if (claim.cancelled.stop_requested()) {
        queue_.end(claim.id, "cancelled", std::nullopt, outcome.report);
      } else {
        queue_.requeue(claim.id);
      }
      break;
  }
}

}  // namespace millrace::server
