#include "server/worker/supervisor.hpp"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "server/system.hpp"

namespace millrace::server {
namespace {

/// A worker's crash counts this much against its jobs. A kill counts 1, since it may come from an
/// operator.
constexpr int crash_score = 2;
/// A job that reaches this score while it runs alone is failed, and not tried again.
constexpr int culprit_score = 6;

int score_of(const WorkerExit& worker_exit) {
  return worker_exit.is_crash ? crash_score : 1;
}

}  // namespace

void CrashAttribution::add(const std::shared_ptr<WorkerExit>& worker_exit, double run_s,
                           bool was_alone) {
  longest_run_s_ = std::max(longest_run_s_, run_s);
  exits_.push_back(worker_exit);
  isolated_score_ += was_alone ? score_of(*worker_exit) : 0;
}

int CrashAttribution::score() const {
  int sum = 0;
  for (const std::shared_ptr<WorkerExit>& worker_exit : exits_) {
    sum += worker_exit->is_attributed ? 0 : score_of(*worker_exit);
  }
  return sum;
}

bool CrashAttribution::needs_isolation(bool is_long) const {
  return score() >= (is_long ? culprit_score : crash_score);
}

double CrashAttribution::isolation_s(bool is_long) const {
  const double ample_s = 2 * longest_run_s_ + 2;
  return is_long ? ample_s : std::min(ample_s, max_short_isolation_s_);
}

void CrashAttribution::clear() {
  exits_.clear();
  max_short_isolation_s_ *= 4;
}

bool CrashAttribution::is_culprit() const {
  return isolated_score_ >= culprit_score;
}

void CrashAttribution::attribute_exits() const {
  for (const std::shared_ptr<WorkerExit>& worker_exit : exits_) {
    worker_exit->is_attributed = true;
  }
}

Supervisor::Supervisor(const Settings& settings, const std::stop_token& stop)
    : settings_(settings),
      max_running_uploads_(std::max(2, settings.threads())),
      restarter_([this](const std::stop_token& closing) { restart_workers(closing); }) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&] { return worker_ || !health_.start_error.empty(); });
  fail_if_cancelled(stop);
  if (!worker_) {
    throw Error(ErrorKind::device, health_.start_error);
  }
}

void Supervisor::close() {
  restarter_.request_stop();
}

Supervisor::Health Supervisor::health() const {
  const std::scoped_lock lock(mutex_);
  return health_;
}

Outcome Supervisor::run(Assignment assignment, const std::function<bool()>& should_stop) {
  std::unique_lock lock(mutex_);
  const auto active = jobs_.insert(
      jobs_.end(), {assignment.id, assignment.is_upload(), assignment.size != JobSize::small});
  while (!active->outcome) {
    advance(*active, assignment, should_stop() || restarter_.get_stop_token().stop_requested(),
            lock);
  }
  Outcome outcome = std::move(*active->outcome);
  jobs_.erase(active);
  changed_.notify_all();
  return outcome;
}

void Supervisor::advance(ActiveJob& active, Assignment& assignment, bool should_stop,
                         std::unique_lock<std::mutex>& lock) {
  if (!active.is_running && (should_stop || active.since_stop_request)) {
    active.outcome = {Outcome::Kind::stopped};
  } else if (!active.is_running && may_start(active)) {
    active.is_isolated = next_to_isolate() == &active;
    active.is_running = true;
    active.since_start = {};
    changed_.notify_all();
    send_to_worker("run", assignment, lock);
    assignment.is_rerun = true;
  } else if (active.is_upload && !health_.start_error.empty()) {
    active.outcome = Outcome::failure({503, health_.start_error});
  } else if (active.is_isolated &&
             active.since_start.seconds() > active.crashes.isolation_s(active.is_long)) {
    active.is_isolated = false;
    active.crashes.clear();
    changed_.notify_all();
  } else if (should_stop && !active.since_stop_request) {
    active.since_stop_request.emplace();
    send_to_worker("stop", active.id, lock);
  } else {
    // A codec that cannot be interrupted is no reason to undo the work of other jobs.
    if (active.since_stop_request &&
        std::min(active.since_stop_request->seconds(), since_progress_.seconds()) >
            settings_.grace_s &&
        !std::exchange(is_replacing_, true)) {
      log_line(fmt::format("job {} does not stop, so its worker is replaced", active.id));
      worker_->kill();
    }
    changed_.wait_for(lock, std::chrono::milliseconds(100));
  }
}

/// Short jobs are isolated first, since the result may clear the long ones. Between equal scores
/// the newer job goes first, because the older one ran well until it arrived.
const Supervisor::ActiveJob* Supervisor::next_to_isolate() const {
  const auto rank = [](const ActiveJob& each) {
    return std::tuple(each.needs_isolation(), !each.is_long, each.crashes.score());
  };
  const ActiveJob& first = *std::ranges::max_element(jobs_.rbegin(), jobs_.rend(), {}, rank);
  return first.needs_isolation() && std::ranges::none_of(jobs_, &ActiveJob::is_running) ? &first
                                                                                        : nullptr;
}

bool Supervisor::may_start(const ActiveJob& active) const {
  if (!worker_ || std::ranges::any_of(jobs_, &ActiveJob::is_isolated)) {
    return false;
  }
  if (const ActiveJob* suspect = next_to_isolate()) {
    return suspect == &active;
  }
  if (!active.is_upload) {
    return true;
  }
  const auto position = std::ranges::find(jobs_, active.id, &ActiveJob::id);
  return std::ranges::count_if(jobs_.begin(), position, &ActiveJob::is_upload) <
         max_running_uploads_;
}

void Supervisor::send_to_worker(const char* key, Message value,
                                std::unique_lock<std::mutex>& lock) {
  const std::shared_ptr<WorkerProcess> worker = worker_;
  lock.unlock();
  worker->channel().send(key, std::move(value));
  lock.lock();
}

void Supervisor::restart_workers(const std::stop_token& stop) {
  constexpr double max_delay_s = 10;
  for (double delay_s = 0; !stop.stop_requested(); interruptible_sleep(delay_s, stop)) {
    const auto worker_exit = std::make_shared<WorkerExit>();
    try {
      *worker_exit = run_until_exit(std::make_shared<WorkerProcess>(), stop);
    } catch (...) {
      *worker_exit = {current_error().what(), true};
    }
    const std::scoped_lock lock(mutex_);
    if (worker_ || !worker_exit->is_crash) {
      delay_s = 0;
    } else {
      delay_s = std::min(2 * delay_s + 0.25, max_delay_s);
      health_.start_error = "the worker cannot start: " + worker_exit->cause;
    }
    is_replacing_ = is_replacing_ || stop.stop_requested();
    // The constructor reports a failure of the very first worker.
    if (!is_replacing_ && !health_.status.device.empty()) {
      log_line("the worker has died: " + ascii_quoted(worker_exit->cause));
    }
    handle_exit(worker_exit);
  }
}

WorkerExit Supervisor::run_until_exit(const std::shared_ptr<WorkerProcess>& worker,
                                      const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [&] { worker->kill(); });
  worker->channel().send("settings", settings_);
  while (const std::optional<Message> message = worker->channel().receive()) {
    if (message->contains("fatal")) {
      worker->reap();
      return {message->front(), true};
    }
    handle_message(*message, worker);
  }
  return worker->reap();
}

void Supervisor::handle_message(const Message& message,
                                const std::shared_ptr<WorkerProcess>& worker) {
  const std::scoped_lock lock(mutex_);
  if (message.contains("status")) {
    const std::int64_t pixels_before = health_.status.done_pixels;
    health_.status = message.front();
    health_.status.done_pixels += earlier_pixels_;
    if (health_.status.done_pixels != pixels_before) {
      since_progress_ = {};
    }
    health_.worker = worker->id();
    health_.start_error.clear();
    if (std::exchange(worker_, worker) != nullptr) {
      return;
    }
  } else {
    const auto& [id, outcome] = message.front().get<std::pair<std::string, Outcome>>();
    const auto active = std::ranges::find(jobs_, id, &ActiveJob::id);
    ensure(active != jobs_.end(), "an outcome has its assignment");
    active->is_running = false;
    active->outcome = outcome;
  }
  changed_.notify_all();
}

void Supervisor::handle_exit(const std::shared_ptr<WorkerExit>& worker_exit) {
  const bool was_alone = std::ranges::count_if(jobs_, &ActiveJob::is_running) == 1;
  for (ActiveJob& active : jobs_) {
    active.is_isolated = false;
    if (std::exchange(active.is_running, false) && !is_replacing_) {
      active.crashes.add(worker_exit, active.since_start.seconds(), was_alone);
      if (active.crashes.is_culprit()) {
        active.crashes.attribute_exits();
        active.outcome = {Outcome::Kind::failed, 500,
                          "this job keeps killing the worker, even alone: " + worker_exit->cause,
                          ErrorKind::device};
      }
    }
  }
  const WorkerStatus last = health_.status;
  health_.status = {.device = last.device,
                    .device_budget_bytes = last.device_budget_bytes,
                    .host_budget_bytes = last.host_budget_bytes,
                    .done_pixels = last.done_pixels};
  earlier_pixels_ = last.done_pixels;
  health_.worker = 0;
  ++health_.worker_exits;
  worker_.reset();
  is_replacing_ = false;
  changed_.notify_all();
}

}  // namespace millrace::server
