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
  report.busy_s = {.read = read_s + early_read_s,
                   .upload = timeline.busy_s({upload}),
                   .compute = timeline.busy_s({compute}),
                   .download = timeline.busy_s({download}),
                   .encode = std::max(encode_s, timeline.busy_s({deflate})),
                   .write = writing.seconds(),
                   .deflate = timeline.busy_s({deflate})};
  report.overlap_s = {.upload_compute = timeline.busy_s({upload, compute}),
                      .compute_download = timeline.busy_s({compute, download}),
                      .upload_download = timeline.busy_s({upload, download}),
                      .all_three = timeline.busy_s({upload, compute, download})};
  report.longest_launch_ms = timeline.longest_launch_ms();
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
