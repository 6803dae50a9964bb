#include "server/http/metrics.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <regex>
#include <span>

#include "millrace/millrace.hpp"
#include "server/http/exchange.hpp"

namespace millrace::server {
namespace {

/// Prometheus' text format.
class Exposition {
 public:
  Exposition& family(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    text_ += fmt::format("# HELP millrace_{0} {1}\n# TYPE millrace_{0} {2}\n", name, help, type);
    return *this;
  }

  template <typename Number>
  Exposition& add(Number value, const Pairs& labels = {}, std::string_view suffix = "") {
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

/// 0 for a process that is not there.
std::int64_t resident_bytes(pid_t process) {
  std::int64_t all_pages = 0;
  std::int64_t resident_pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> all_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

void add_jobs(Exposition& out, Queue::Counts counts) {
  out.family("jobs", "gauge", "Records in the queue.");
  for (const std::string_view state : job_states) {
    out.add(counts.held[std::string(state)], {{"state", std::string(state)}});
  }
  out.family("jobs_ended_total", "counter", "Jobs that have ended.");
  for (const std::string_view state : std::span(job_states).subspan(2)) {
    out.add(counts.ended[std::string(state)], {{"state", std::string(state)}});
  }
}

void add_worker(Exposition& out, const Supervisor::Health& health) {
  const Vitals& vitals = health.vitals;
  const Pairs device{{"pool", "device"}};
  const Pairs host{{"pool", "host"}};
  out.family("info", "gauge", "The version and the device.")
      .add(1, {{"version", version()}, {"device", vitals.device}});
  out.family("worker_up", "gauge", "Whether a worker is ready.").add(health.worker != 0 ? 1 : 0);
  out.family("worker_deaths_total", "counter", "Workers that have ended.").add(health.deaths);
  out.family("pixels_total", "counter", "Pixels of all passes.").add(vitals.done_pixels);
  out.family("memory_budget_bytes", "gauge", "The caps.")
      .add(vitals.device_budget_bytes, device)
      .add(vitals.host_budget_bytes, host);
  out.family("memory_granted_bytes", "gauge", "What running jobs may hold.")
      .add(vitals.device_granted_bytes, device)
      .add(vitals.host_granted_bytes, host);
  out.family("memory_kept_bytes", "gauge", "Buffers that are kept for the next job.")
      .add(vitals.device_kept_bytes, device);
  out.family("resident_bytes", "gauge", "Resident memory.")
      .add(resident_bytes(getpid()), {{"process", "server"}})
      .add(resident_bytes(health.worker), {{"process", "worker"}});
}

}  // namespace

void Metrics::count_request(std::string_view route, int status, double seconds) {
  const std::scoped_lock lock(mutex_);
  Route& counted = routes_[route];
  ++counted.by_status[status];
  ++counted.count;
  counted.seconds += seconds;
  for (std::size_t index = 0; index < bounds_s.size(); ++index) {
    counted.within[index] += seconds <= bounds_s[index] ? 1 : 0;
  }
}

std::string Metrics::requests_text() const {
  const std::scoped_lock lock(mutex_);
  Exposition out;
  out.family("requests_total", "counter", "Requests that have been answered.");
  for (const auto& [route, counted] : routes_) {
    for (const auto& [status, count] : counted.by_status) {
      out.add(count, {{"route", std::string(route)}, {"status", std::to_string(status)}});
    }
  }
  out.family("request_seconds", "histogram", "From a request's headers to its answer's.");
  for (const auto& [route, counted] : routes_) {
    const Pairs::value_type label{"route", route};
    for (std::size_t index = 0; index < bounds_s.size(); ++index) {
      out.add(counted.within[index], {label, {"le", fmt::to_string(bounds_s[index])}}, "_bucket");
    }
    out.add(counted.count, {label, {"le", "+Inf"}}, "_bucket")
        .add(counted.seconds, {label}, "_sum")
        .add(counted.count, {label}, "_count");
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
