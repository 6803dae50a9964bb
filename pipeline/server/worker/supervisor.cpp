#include "server/worker/supervisor.hpp"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "server/pause.hpp"
#include "server/words.hpp"

namespace millrace::server {

Supervisor::Supervisor(const Settings& settings, const std::stop_token& stop)
    : settings_(settings),
      upload_places_(std::max(2, settings.threads())),
      keeper_([this](const std::stop_token& closing) { keep_workers(closing); }) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&] { return worker_ || !health_.problem.empty(); });
  fail_if_cancelled(stop);
  if (!worker_) {
    throw Error(ErrorKind::device, health_.problem);
  }
}

void Supervisor::close() {
  keeper_.request_stop();
}

Supervisor::Health Supervisor::health() const {
  const std::scoped_lock lock(mutex_);
  return health_;
}

Outcome Supervisor::run(Order order, const std::function<bool()>& is_withdrawn) {
  std::unique_lock lock(mutex_);
  const auto flight =
      flights_.insert(flights_.end(), {order.id, order.is_upload(), order.size != JobSize::small});
  while (!flight->outcome) {
    advance(*flight, order, is_withdrawn() || keeper_.get_stop_token().stop_requested(), lock);
  }
  Outcome outcome = std::move(*flight->outcome);
  flights_.erase(flight);
  changed_.notify_all();
  return outcome;
}

void Supervisor::advance(Flight& flight, Order& order, bool is_withdrawn,
                         std::unique_lock<std::mutex>& lock) {
  if (!flight.is_running && (is_withdrawn || flight.since_withdrawn)) {
    flight.outcome = {Outcome::Kind::withdrawn};
  } else if (!flight.is_running && may_start(flight)) {
    flight.is_on_trial = next_on_trial() == &flight;
    flight.is_running = true;
    flight.since_start = {};
    changed_.notify_all();
    tell_worker("order", order, lock);
    order.is_rerun = true;
  } else if (flight.is_upload && !health_.problem.empty()) {
    flight.outcome = Outcome::failure({503, health_.problem});
  } else if (flight.is_on_trial &&
             flight.since_start.seconds() > flight.suspicion.trial_s(flight.is_long)) {
    flight.is_on_trial = false;
    flight.suspicion.acquit();
    changed_.notify_all();
  } else if (is_withdrawn && !flight.since_withdrawn) {
    flight.since_withdrawn.emplace();
    tell_worker("withdraw", flight.id, lock);
  } else {
    // A codec that cannot be interrupted is no reason to undo the work of other jobs.
    if (flight.since_withdrawn &&
        std::min(flight.since_withdrawn->seconds(), since_progress_.seconds()) >
            settings_.grace_s &&
        !std::exchange(is_replacing_, true)) {
      log_line(fmt::format("job {} does not stop, so its worker is replaced", flight.id));
      worker_->kill();
    }
    changed_.wait_for(lock, std::chrono::milliseconds(100));
  }
}

/// Small suspects go first, since their verdicts may clear the large ones. Of two that are equally
/// suspect, the older ran well until the newer came.
const Supervisor::Flight* Supervisor::next_on_trial() const {
  const auto rank = [](const Flight& each) {
    return std::tuple(each.needs_trial(), !each.is_long, each.suspicion.weight());
  };
  const Flight& first = *std::ranges::max_element(flights_.rbegin(), flights_.rend(), {}, rank);
  return first.needs_trial() && std::ranges::none_of(flights_, &Flight::is_running) ? &first
                                                                                    : nullptr;
}

bool Supervisor::may_start(const Flight& flight) const {
  if (!worker_ || std::ranges::any_of(flights_, &Flight::is_on_trial)) {
    return false;
  }
  if (const Flight* suspect = next_on_trial()) {
    return suspect == &flight;
  }
  if (!flight.is_upload) {
    return true;
  }
  const auto place = std::ranges::find(flights_, flight.id, &Flight::id);
  return std::ranges::count_if(flights_.begin(), place, &Flight::is_upload) < upload_places_;
}

void Supervisor::tell_worker(const char* key, Message value, std::unique_lock<std::mutex>& lock) {
  const std::shared_ptr<WorkerProcess> worker = worker_;
  lock.unlock();
  worker->channel().send(key, std::move(value));
  lock.lock();
}

void Supervisor::keep_workers(const std::stop_token& stop) {
  constexpr double longest_pause_s = 10;
  for (double pause_s = 0; !stop.stop_requested(); pause_for(pause_s, stop)) {
    const auto death = std::make_shared<Death>();
    try {
      *death = follow(std::make_shared<WorkerProcess>(), stop);
    } catch (...) {
      *death = {current_error().what(), true};
    }
    const std::scoped_lock lock(mutex_);
    if (worker_ || !death->is_fault) {
      pause_s = 0;
    } else {
      pause_s = std::min(2 * pause_s + 0.25, longest_pause_s);
      health_.problem = "the worker cannot start: " + death->cause;
    }
    is_replacing_ = is_replacing_ || stop.stop_requested();
    // If the very first fails, the constructor says so.
    if (!is_replacing_ && !health_.vitals.device.empty()) {
      log_line("the worker has died: " + plain_string(death->cause));
    }
    mourn(death);
  }
}

Death Supervisor::follow(const std::shared_ptr<WorkerProcess>& worker,
                         const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [&] { worker->kill(); });
  worker->channel().send("settings", settings_);
  while (const std::optional<Message> message = worker->channel().receive()) {
    if (message->contains("last_words")) {
      worker->bury();
      return {message->front(), true};
    }
    hear(*message, worker);
  }
  return worker->bury();
}

void Supervisor::hear(const Message& message, const std::shared_ptr<WorkerProcess>& worker) {
  const std::scoped_lock lock(mutex_);
  if (message.contains("vitals")) {
    const std::int64_t pixels_before = health_.vitals.done_pixels;
    health_.vitals = message.front();
    health_.vitals.done_pixels += earlier_pixels_;
    if (health_.vitals.done_pixels != pixels_before) {
      since_progress_ = {};
    }
    health_.worker = worker->id();
    health_.problem.clear();
    if (std::exchange(worker_, worker) != nullptr) {
      return;
    }
  } else {
    const auto& [id, outcome] = message.front().get<std::pair<std::string, Outcome>>();
    const auto flight = std::ranges::find(flights_, id, &Flight::id);
    ensure(flight != flights_.end(), "an outcome has its order");
    flight->is_running = false;
    flight->outcome = outcome;
  }
  changed_.notify_all();
}

void Supervisor::mourn(const std::shared_ptr<Death>& death) {
  const bool was_alone = std::ranges::count_if(flights_, &Flight::is_running) == 1;
  for (Flight& flight : flights_) {
    flight.is_on_trial = false;
    if (std::exchange(flight.is_running, false) && !is_replacing_) {
      flight.suspicion.add(death, flight.since_start.seconds(), was_alone);
      if (flight.suspicion.is_guilty()) {
        flight.suspicion.take_the_blame();
        flight.outcome = {Outcome::Kind::failed, 500,
                          "this job keeps killing the worker, even alone: " + death->cause,
                          ErrorKind::device};
      }
    }
  }
  const Vitals last = health_.vitals;
  health_.vitals = {.device = last.device,
                    .device_budget_bytes = last.device_budget_bytes,
                    .host_budget_bytes = last.host_budget_bytes,
                    .done_pixels = last.done_pixels};
  earlier_pixels_ = last.done_pixels;
  health_.worker = 0;
  ++health_.deaths;
  worker_.reset();
  is_replacing_ = false;
  changed_.notify_all();
}

}  // namespace millrace::server
