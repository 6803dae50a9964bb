#include "trace/recorder.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace millrace::trace {

void Recorder::add_host_span(const Activity& activity, Clock::time_point start) {
  const Clock::time_point end = Clock::now();
  const std::scoped_lock lock(mutex_);
  const int next_thread = static_cast<int>(threads_.size()) + 1;
  add_span(activity, threads_.try_emplace(std::this_thread::get_id(), next_thread).first->second,
           start, end);
}

void Recorder::add_device_span(const Activity& activity, Clock::time_point start,
                               Clock::time_point end) {
  const std::scoped_lock lock(mutex_);
  add_span(activity, 0, start, end);
}

void Recorder::add_memory(std::int64_t device_bytes, std::int64_t host_bytes) {
  const std::scoped_lock lock(mutex_);
  recording_.memory.push_back({seconds_at(Clock::now()), device_bytes, host_bytes});
}

std::string Recorder::add_kernel(Kernel kernel) {
  const std::scoped_lock lock(mutex_);
  const std::string stem = kernel.name;
  for (int nth = 2; std::ranges::count(recording_.kernels, kernel.name, &Kernel::name) > 0; ++nth) {
    if (std::ranges::count(recording_.kernels, kernel) > 0) {
      return kernel.name;
    }
    kernel.name = fmt::format("{} ({})", stem, nth);
  }
  recording_.kernels.push_back(kernel);
  return kernel.name;
}

double Recorder::seconds_at(Clock::time_point time) const {
  return std::chrono::duration<double>(time - beginning_).count();
}

void Recorder::add_span(const Activity& activity, int thread, Clock::time_point start,
                        Clock::time_point end) {
  auto name = names_.find(activity.name);
  if (name == names_.end()) {
    name = names_.emplace(activity.name, recording_.names.size()).first;
    recording_.names.emplace_back(activity.name);
  }
  recording_.spans.push_back({activity.lane, thread, seconds_at(start), seconds_at(end),
                              name->second, activity.index, activity.bytes, activity.pixels,
                              activity.device});
}

Scope::~Scope() {
  if (recorder_ != nullptr) {
    recorder_->add_host_span(activity_, start_);
  }
}

}  // namespace millrace::trace
