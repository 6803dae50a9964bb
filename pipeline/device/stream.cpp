#include "device/stream.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "device/timeline.hpp"
#include "device/transport.hpp"
#include "plan/codegen/deflate_code.hpp"

namespace millrace::device {
struct Setting {
  const plan::PlannedPass& planned;
  const plan::Limits& limits;
  const memory::Grant& grant;
  Timeline& timeline;
  std::stop_token stop;
  trace::Recorder* recorder = nullptr;
};

namespace {

/// Calls `action` unless there has been a failure, and keeps any that it throws.
template <typename Action>
void attempt(std::exception_ptr& failure, const Action& action) {
  try {
    if (!failure) {
      in_words(action);
    }
  } catch (...) {
    failure = std::current_exception();
  }
}

PassPrograms compile_pass(Device& device, const Setting& setting) {
  const trace::Scope scope(setting.recorder, {Lane::start, trace::compile_activity});
  const auto& [pass, program, schedule] = setting.planned;
  PassPrograms programs{device.compile(
      codegen::generate(pass, program, schedule.launchings, setting.limits.style), setting.stop)};
  for (const plan::DeflatedWrite& write : schedule.deflated) {
    programs.deflate.push_back(
        device.compile(codegen::generate_deflate(write.format, write.sift), setting.stop));
  }
  return programs;
}

}  // namespace

class DeviceStream::State {
 public:
  State(const Allocator& allocator, const PassPrograms& programs, const Setting& setting)
      : setting_(setting),
        device_index_(allocator.context.info.index),
        launcher_(allocator, programs, setting.planned, setting.limits, setting.stop,
                  setting.recorder),
        slots_(allocator, schedule().buffers, schedule().host_slots),
        transport_(allocator.context.info.unified_memory
                       ? in_place_transport(allocator, slots_, launcher_)
                       : bus_transport(allocator, schedule(), launcher_)),
        watcher_([this](const std::stop_token& stop) { watch(stop); }) {
    if (launcher_.waits()) {
      sender_ = std::jthread([this](const std::stop_token& stop) { send_all(stop); });
    }
  }

  const Launcher& launcher() const { return launcher_; }

  Slot& slot(int index) { return slots_[index]; }

  /// Waits for the chunks under way, and says whether all have come through.
  bool finish() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return journeys_.empty(); });
    return failure_ == nullptr;
  }

  void submit(int index, std::int64_t chunk, Load load, Done done) {
    std::unique_lock lock(mutex_);
    journeys_.push_back({index, chunk, std::move(load), std::move(done)});
    move_on(lock);
  }

 private:
  struct Journey {
    int slot = 0;
    std::int64_t chunk = 0;
    Load load;
    Done done;
    trace::Clock::time_point sent;
    std::vector<Step> steps;
    cl::Event arrival;
    std::exception_ptr failure;
  };

  bool can_send() const { return sent_count_ < std::min(journeys_.size(), transport_->capacity()); }

  void send_next(std::unique_lock<std::mutex>& lock) {
    Journey& journey = journeys_[sent_count_];
    journey.sent = trace::Clock::now();
    journey.failure = failure_;
    if (launcher_.waits()) {
      lock.unlock();
    }
    attempt(journey.failure, [&] {
      journey.arrival = transport_->send(slot(journey.slot), journey.load, journey.steps);
    });
    if (launcher_.waits()) {
      lock.lock();
    }
    failure_ = failure_ ? failure_ : journey.failure;
    ++sent_count_;
  }

  void move_on(std::unique_lock<std::mutex>& lock) {
    while (!launcher_.waits() && can_send()) {
      send_next(lock);
    }
    changed_.notify_all();
  }

  void send_all(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return can_send(); })) {
      send_next(lock);
      changed_.notify_all();
    }
  }

  // A thread waits for the chunks, because a driver may call an event's callback late, or never
  // if the command failed.
  void watch(const std::stop_token& stop) {
    std::exception_ptr failure;
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return sent_count_ > 0; })) {
      Journey journey = std::move(journeys_.front());
      lock.unlock();
      failure = failure ? failure : journey.failure;
      attempt(failure, [&] { follow(journey); });
      journey.done(failure);

      lock.lock();
      failure_ = failure_ ? failure_ : failure;
      journeys_.pop_front();
      --sent_count_;
      move_on(lock);
    }
  }

  /// Checks every command, since a queue may go on after one has failed.
  void follow(Journey& journey) {
    for (const Step& step : journey.steps) {
      await(step.event);
    }
    await(journey.arrival);
    transport_->collect(slot(journey.slot), journey.load, journey.steps);

    std::vector<Span> spans;
    spans.reserve(journey.steps.size());
    for (const auto& [activity, event] : journey.steps) {
      spans.push_back({activity.lane, event.getProfilingInfo<CL_PROFILING_COMMAND_START>(),
                       event.getProfilingInfo<CL_PROFILING_COMMAND_END>()});
    }
    setting_.timeline.add(spans);
    if (setting_.recorder != nullptr) {
      record(journey, spans);
    }
  }

  void record(const Journey& journey, const std::vector<Span>& spans) {
    clock_.saw_queued(journey.sent,
                      journey.steps.front().event.getProfilingInfo<CL_PROFILING_COMMAND_QUEUED>());
    clock_.saw_ended(trace::Clock::now(), spans.back().end_ns);
    for (std::size_t index = 0; index < spans.size(); ++index) {
      trace::Activity activity = journey.steps[index].activity;
      activity.index = journey.chunk;
      activity.device = device_index_;
      setting_.recorder->add_device_span(activity, clock_.on_host(spans[index].start_ns),
                                         clock_.on_host(spans[index].end_ns));
    }
  }

  const plan::Schedule& schedule() const { return setting_.planned.schedule; }

  Setting setting_;
  int device_index_;
  DeviceClock clock_;
  Launcher launcher_;
  HostSlots slots_;
  std::unique_ptr<Transport> transport_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Journey> journeys_;  ///< The first `sent_count_` of them are on the device.
  std::size_t sent_count_ = 0;
  std::exception_ptr failure_;
  std::jthread watcher_;
  std::jthread sender_;  ///< Only where sending waits for the device, which no other thread may.
};

DeviceStream::DeviceStream(Device& device, const plan::PlannedPass& planned,
                           const plan::Limits& limits, const memory::Grant& grant,
                           Timeline& timeline, const std::stop_token& stop,
                           trace::Recorder* recorder)
    : borrower_(std::make_unique<Borrower>(device.buffer_pool(), device.context())) {
  const Setting setting{planned, limits, grant, timeline, stop, recorder};
  const PassPrograms programs = compile_pass(device, setting);
  const trace::Scope scope(setting.recorder, {Lane::start, trace::allocate_activity});
  state_ = in_words([&] {
    const cl::CommandQueue queue = borrower_->queue();
    return std::make_unique<State>(Allocator{device.context(), setting.grant, queue, *borrower_},
                                   programs, setting);
  });
}

DeviceStream::~DeviceStream() {
  const bool has_ended_well = state_->finish();
  state_.reset();
  std::exception_ptr ignored;  // What is not given back is freed.
  if (has_ended_well) {
    attempt(ignored, [&] { borrower_->give_back(); });
  }
}

std::byte* DeviceStream::upload(int slot, std::size_t index) const {
  return state_->slot(slot).uploads[index].mapped;
}

std::byte* DeviceStream::download(int slot, std::size_t index) const {
  return state_->slot(slot).downloads[index].mapped;
}

std::vector<std::uint64_t> DeviceStream::read_counters(std::size_t kernel) const {
  return in_words([&] { return state_->launcher().read_counters(kernel); });
}

void DeviceStream::submit(int slot, std::int64_t chunk, Size size, plan::Commands commands,
                          Done done) {
  state_->submit(slot, chunk, {size, std::move(commands)}, std::move(done));
}

}  // namespace millrace::device
