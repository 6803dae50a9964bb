#include "profile/chrome_trace.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "core/text.hpp"
#include "profile/analysis.hpp"
#include "profile/text.hpp"

namespace millrace::profile {
namespace {

constexpr int host_process = 1;
constexpr int device_process = 2;
/// Tracks are numbered above the processes, since viewers treat a tid equal to its pid specially.
constexpr int first_track_number = 10;

/// A span in whole nanoseconds, so that rounding cannot make neighbours overlap.
struct Slice {
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  const trace::Span* span = nullptr;
};

struct Track {
  int process = host_process;
  std::string name;
  std::vector<Slice> slices;
};

std::int64_t nanoseconds(double seconds) {
  return std::max<std::int64_t>(std::llround(seconds * 1e9), 0);
}

std::string microseconds(std::int64_t time_ns) {
  return fmt::format("{}.{:03}", time_ns / 1000, time_ns % 1000);
}

/// A viewer drops a slice that overlaps another without lying inside it, so such slices are moved
/// to an extra row. There is usually only one row.
std::vector<std::vector<Slice>> nested_rows(std::vector<Slice> slices) {
  std::ranges::sort(slices, {},
                    [](const Slice& slice) { return std::pair(slice.start_ns, -slice.end_ns); });
  std::vector<std::vector<Slice>> rows;
  while (!slices.empty()) {
    std::vector<Slice>& row = rows.emplace_back();
    std::vector<Slice> left_over;
    std::vector<std::int64_t> open_ends;
    for (const Slice& slice : slices) {
      while (!open_ends.empty() && open_ends.back() <= slice.start_ns) {
        open_ends.pop_back();
      }
      if (open_ends.empty() || slice.end_ns <= open_ends.back()) {
        open_ends.push_back(slice.end_ns);
        row.push_back(slice);
      } else {
        left_over.push_back(slice);
      }
    }
    slices = std::move(left_over);
  }
  return rows;
}

std::vector<Track> tracks_of(const trace::Recording& recording, bool names_devices) {
  std::map<std::tuple<int, int, int>, std::vector<Slice>> by_place;
  for (const trace::Span& span : recording.spans) {
    const auto place = span.thread == 0
                           ? std::tuple(device_process, span.device, static_cast<int>(span.lane))
                           : std::tuple(host_process, 0, span.thread);
    by_place[place].push_back(
        {nanoseconds(span.start_s), nanoseconds(std::max(span.start_s, span.end_s)), &span});
  }
  std::vector<Track> tracks;
  for (auto& [place, slices] : by_place) {
    const auto [process, device, number] = place;
    std::string name = process == host_process ? fmt::format("thread {}", number)
                                               : std::string(lane_name(static_cast<Lane>(number)));
    if (process == device_process && names_devices) {
      name += fmt::format(" on device {}", device);
    }
    for (std::vector<Slice>& row : nested_rows(std::move(slices))) {
      tracks.push_back({process, name, std::move(row)});
    }
  }
  return tracks;
}

class TraceWriter {
 public:
  explicit TraceWriter(const trace::Recording& recording) {
    std::ranges::transform(recording.names, std::back_inserter(names_), json_string);
    for (const trace::Kernel& kernel : recording.kernels) {
      stages_[json_string(kernel.name)] = json_string(kernel.stages);
    }
  }

  void add_process(int process, std::string_view name) {
    add_label("process", process, 0, name, process);
  }

  void add_track(const Track& track, int number) {
    add_label("thread", track.process, number, track.name, number);
    for (const auto& [start_ns, end_ns, span] : track.slices) {
      const bool is_named = is_overhead(span->lane) || runs_kernels(span->lane);
      const std::string_view lane = lane_name(span->lane);
      add(R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},"cat":"{}","name":{},"args":{{{}}}}})",
          track.process, number, microseconds(start_ns), microseconds(end_ns - start_ns), lane,
          is_named ? names_[span->name] : fmt::format(R"("{}")", lane), arguments(*span));
    }
  }

  void add_counter(int process, std::string_view name, double time_s, std::int64_t bytes) {
    add(R"({{"ph":"C","pid":{},"ts":{},"name":"{}","args":{{"bytes":{}}}}})", process,
        microseconds(nanoseconds(time_s)), name, bytes);
  }

  std::string text() const { return fmt::format("{{\"traceEvents\":[\n{}\n]}}\n", events_); }

 private:
  template <typename... Values>
  void add(fmt::format_string<Values...> event, Values&&... values) {
    events_ += events_.empty() ? "" : ",\n";
    events_ += fmt::format(event, std::forward<Values>(values)...);
  }

  void add_label(std::string_view kind, int process, int track, std::string_view name, int rank) {
    add(R"({{"ph":"M","pid":{},"tid":{},"name":"{}_name","args":{{"name":{}}}}})", process, track,
        kind, json_string(name));
    add(R"({{"ph":"M","pid":{},"tid":{},"name":"{}_sort_index","args":{{"sort_index":{}}}}})",
        process, track, kind, rank);
  }

  std::string arguments(const trace::Span& span) const {
    const std::string& name = names_[span.name];
    const bool is_of_file =
        span.lane == Lane::read || span.lane == Lane::encode || span.lane == Lane::write;
    std::vector<std::string> members;
    if (is_of_file) {
      members.push_back(R"("file":)" + name);
    } else if (runs_kernels(span.lane) && stages_.contains(name)) {
      members.push_back(R"("stages":)" + stages_.at(name));
    }
    if (span.index >= 0) {
      members.push_back(fmt::format(R"("{}":{})", is_of_file ? "block" : "chunk", span.index));
    }
    if (span.bytes > 0) {
      members.push_back(fmt::format(R"("bytes":{})", span.bytes));
    }
    if (span.pixels > 0) {
      members.push_back(fmt::format(R"("pixels":{})", span.pixels));
    }
    return fmt::format("{}", fmt::join(members, ","));
  }

  std::vector<std::string> names_;             ///< The spans' names, as JSON strings.
  std::map<std::string, std::string> stages_;  ///< Each kernel's stages, as JSON strings.
  std::string events_;
};

void add_memory(TraceWriter& writer, const trace::Recording& recording, const Report& report) {
  writer.add_counter(host_process, "memory budget", 0, report.memory.host_budget_bytes);
  writer.add_counter(device_process, "memory budget", 0, report.memory.device_budget_bytes);
  trace::MemorySample last{.device_bytes = -1, .host_bytes = -1};
  for (const trace::MemorySample& sample : recording.memory) {
    if (sample.host_bytes != last.host_bytes) {
      writer.add_counter(host_process, "memory", sample.time_s, sample.host_bytes);
    }
    if (sample.device_bytes != last.device_bytes) {
      writer.add_counter(device_process, "memory", sample.time_s, sample.device_bytes);
    }
    last = sample;
  }
}

}  // namespace

std::string chrome_trace(const trace::Recording& recording, const Report& report) {
  TraceWriter writer(recording);
  writer.add_process(host_process, "Host");
  writer.add_process(device_process, report.devices.size() == 1
                                         ? "Device: " + report.devices.front().name
                                         : "Devices");
  int number = first_track_number;
  for (const Track& track : tracks_of(recording, report.devices.size() > 1)) {
    writer.add_track(track, number++);
  }
  add_memory(writer, recording, report);
  return writer.text();
}

}  // namespace millrace::profile
