#include "server/http/metrics.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <regex>
#include <span>

#include "millrace/millrace.hpp"
#include "server/http/listener.hpp"

namespace millrace::server {
namespace {

/// Writes Prometheus' text exposition format.
class Exposition {
 public:
  Exposition& family(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    text_ += fmt::format("# HELP millrace_{0} {1}\n# TYPE millrace_{0} {2}\n", name, help, type);
    return *this;
  }

  template <typename Number>
  Exposition& add(Number value, const NameValues& labels = {}, std::string_view suffix = "") {
    static const std::regex special(R"(["\\])");
    static const std::regex unprintable("[^ -~]");
    std::string list;
    for (const auto& [name, text] : labels) {
      list += fmt::format(
          R"({}{}="{}")", list.empty() ? "{" : ",", name,
          std::regex_replace(std::regex_replace(text, unprintable, "?"), special, R"(\$&)"));
    }
    text_ +=
        fmt::format("millrace_{}{}{}{} {}\n", name_, suffix, list, list.empty() ? "" : "}", value);
    return *this;
  }

  const std::string& text() const { return text_; }

 private:
  std::string_view name_;
  std::string text_;
};

/// Returns 0 if there is no such process.
std::int64_t resident_bytes(pid_t process) {
  std::int64_t all_pages = 0;
  std::int64_t resident_pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> all_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

void add_jobs(Exposition& out, Queue::Counts counts) {
  out.family("jobs", "gauge", "Records in the queue.");
  for (const std::string_view state : job_states) {
    out.add(counts.current[std::string(state)], {{"state", std::string(state)}});
  }
  out.family("jobs_ended_total", "counter", "Jobs that have ended.");
  for (const std::string_view state : std::span(job_states).subspan(2)) {
    out.add(counts.ended[std::string(state)], {{"state", std::string(state)}});
  }
}

void add_worker(Exposition& out, const Supervisor::Health& health) {
  const WorkerStatus& status = health.status;
  const NameValues device{{"pool", "device"}};
  const NameValues host{{"pool", "host"}};
  out.family("info", "gauge", "The version and the device.")
      .add(1, {{"version", version()}, {"device", status.device}});
  out.family("worker_up", "gauge", "Whether a worker is ready.").add(health.worker != 0 ? 1 : 0);
  out.family("worker_deaths_total", "counter", "Workers that have ended.").add(health.worker_exits);
  out.family("pixels_total", "counter", "Pixels of all passes.").add(status.done_pixels);
  out.family("memory_budget_bytes", "gauge", "The caps.")
      .add(status.device_budget_bytes, device)
      .add(status.host_budget_bytes, host);
  out.family("memory_granted_bytes", "gauge", "What running jobs may hold.")
      .add(status.device_granted_bytes, device)
      .add(status.host_granted_bytes, host);
  out.family("memory_kept_bytes", "gauge", "Buffers that are kept for the next job.")
      .add(status.device_pooled_bytes, device);
  out.family("resident_bytes", "gauge", "Resident memory.")
      .add(resident_bytes(getpid()), {{"process", "server"}})
      .add(resident_bytes(health.worker), {{"process", "worker"}});
}

}  // namespace

void Metrics::count_request(std::string_view route, int status, double seconds) {
  const std::scoped_lock lock(mutex_);
  RouteStats& stats = routes_[route];
  ++stats.by_status[status];
  ++stats.count;
  stats.seconds += seconds;
  for (std::size_t index = 0; index < bucket_bounds_s.size(); ++index) {
    stats.buckets[index] += seconds <= bucket_bounds_s[index] ? 1 : 0;
  }
}

std::string Metrics::requests_text() const {
  const std::scoped_lock lock(mutex_);
  Exposition out;
  out.family("requests_total", "counter", "Requests that have been answered.");
  for (const auto& [route, stats] : routes_) {
    for (const auto& [status, count] : stats.by_status) {
      out.add(count, {{"route", std::string(route)}, {"status", std::to_string(status)}});
    }
  }
  out.family("request_seconds", "histogram", "From a request's headers to its answer's.");
  for (const auto& [route, stats] : routes_) {
    const NameValues::value_type label{"route", route};
    for (std::size_t index = 0; index < bucket_bounds_s.size(); ++index) {
      out.add(stats.buckets[index], {label, {"le", fmt::to_string(bucket_bounds_s[index])}},
              "_bucket");
    }
    out.add(stats.count, {label, {"le", "+Inf"}}, "_bucket")
        .add(stats.seconds, {label}, "_sum")
        .add(stats.count, {label}, "_count");
  }
  return out.text();
}

std::string Metrics::text(const Queue::Counts& counts, const Supervisor::Health& health) const {
  Exposition out;
  add_jobs(out, counts);
  add_worker(out, health);
  return out.text() + requests_text();
}

}  // namespace millrace::server
