#include "run/tally.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace millrace::run {

void SharedStopwatch::enter() {
  const std::scoped_lock lock(mutex_);
  if (inside_++ == 0) {
    since_first_ = {};
  }
}

void SharedStopwatch::leave() {
  const std::scoped_lock lock(mutex_);
  if (--inside_ == 0) {
    seconds_ += since_first_.seconds();
  }
}

double SharedStopwatch::seconds() const {
  const std::scoped_lock lock(mutex_);
  return seconds_;
}

void Tally::time(Report& report) const {
  using enum device::Lane;
  const auto busy_s = [&](std::initializer_list<device::Lane> lanes) {
    double seconds = 0;
    for (const auto& [device, timeline] : timelines) {
      seconds += timeline.busy_s(lanes) / static_cast<double>(report.devices.size());
    }
    return seconds;
  };
  report.busy_s = {.read = read_s + early_read_s,
                   .upload = busy_s({upload}),
                   .compute = busy_s({compute}),
                   .download = busy_s({download}),
                   .encode = std::max(encode_s, busy_s({deflate})),
                   .write = writing.seconds(),
                   .deflate = busy_s({deflate})};
  report.overlap_s = {.upload_compute = busy_s({upload, compute}),
                      .compute_download = busy_s({compute, download}),
                      .upload_download = busy_s({upload, download}),
                      .all_three = busy_s({upload, compute, download})};
  for (const auto& [device, timeline] : timelines) {
    report.longest_launch_ms = std::max(report.longest_launch_ms, timeline.longest_launch_ms());
  }
  report.limited_by = limiting_step(report.busy_s);
}

std::string_view limiting_step(const Report::Busy& busy) {
  // Kernels take turns on the device, so they hold up a run together.
  const std::string_view kernels = busy.deflate > busy.compute ? "encode" : "compute";
  const std::array<std::pair<double, std::string_view>, 6> steps{
      {{busy.read, "read"},
       {busy.upload, "upload"},
       {busy.compute + busy.deflate, kernels},
       {busy.download, "download"},
       {busy.encode, "encode"},
       {busy.write, "write"}}};
  const auto [longest_s, name] = std::ranges::max(steps);
  return longest_s > 0 ? name : "";
}

}  // namespace millrace::run
