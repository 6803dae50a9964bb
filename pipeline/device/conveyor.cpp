#include "device/conveyor.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "codegen/deflate_code.hpp"
#include "device/device_clock.hpp"
#include "device/transport.hpp"

namespace millrace::device {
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

PassPrograms compile_pass(Device& device, const Conveyor::Setting& setting) {
  const trace::Scope scope(setting.recorder, {Lane::start, trace::compile_phase});
  const auto& [pass, program, schedule] = setting.planned;
  PassPrograms programs{device.compile(codegen::generate(pass, program, setting.limits.style))};
  for (const plan::DeflatedWrite& write : schedule.deflated) {
    programs.deflate.push_back(device.compile(codegen::generate_deflate(write.format, write.sift)));
  }
  return programs;
}

}  // namespace

class Conveyor::State {
 public:
  State(const Allocator& allocator, const PassPrograms& programs, const Setting& setting)
      : setting_(setting),
        launcher_(allocator, programs, schedule(), setting.limits.group, setting.recorder),
        slots_(allocator, schedule().buffers, schedule().host_slots),
        transport_(allocator.context.info.unified_memory
                       ? in_place_transport(allocator, slots_, launcher_)
                       : bus_transport(allocator, schedule(), launcher_)),
        watcher_([this](const std::stop_token& stop) { watch(stop); }) {}

  Slot& slot(int index) { return slots_[index]; }

  /// Waits for the chunks under way, and says whether all have come through.
  bool finish() {
    watcher_.request_stop();
    watcher_.join();
    return failure_ == nullptr;
  }

  void submit(int index, std::int64_t chunk, Load load, Done done) {
    const std::scoped_lock lock(mutex_);
    journeys_.push_back({index, chunk, std::move(load), std::move(done)});
    send_waiting();
    submitted_.notify_one();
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

  /// Under the mutex.
  void send_waiting() {
    while (sent_count_ < std::min(journeys_.size(), transport_->capacity())) {
      Journey& journey = journeys_[sent_count_++];
      journey.sent = trace::Clock::now();
      attempt(failure_, [&] {
        journey.arrival = transport_->send(slot(journey.slot), journey.load, journey.steps);
      });
      journey.failure = failure_;
    }
  }

  // A thread waits for the chunks, because a driver may call an event's callback late, or never
  // if the command failed.
  void watch(const std::stop_token& stop) {
    std::exception_ptr failure;
    std::unique_lock lock(mutex_);
    while (submitted_.wait(lock, stop, [&] { return !journeys_.empty(); })) {
      Journey journey = std::move(journeys_.front());
      lock.unlock();
      failure = failure ? failure : journey.failure;
      attempt(failure, [&] { follow(journey); });
      journey.done(failure);

      lock.lock();
      failure_ = failure_ ? failure_ : failure;
      journeys_.pop_front();
      --sent_count_;
      send_waiting();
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
      setting_.recorder->add_device_span(activity, clock_.on_host(spans[index].start_ns),
                                         clock_.on_host(spans[index].end_ns));
    }
  }

  const plan::Schedule& schedule() const { return setting_.planned.schedule; }

  Setting setting_;
  DeviceClock clock_;
  Launcher launcher_;
  HostSlots slots_;
  std::unique_ptr<Transport> transport_;

  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::deque<Journey> journeys_;  ///< The first `sent_count_` of them are on the device.
  std::size_t sent_count_ = 0;
  std::exception_ptr failure_;
  std::jthread watcher_;
};

Conveyor::Conveyor(Device& device, const Setting& setting)
    : borrower_(std::make_unique<Borrower>(device.stock(), device.context())) {
  const PassPrograms programs = compile_pass(device, setting);
  const trace::Scope scope(setting.recorder, {Lane::start, trace::allocate_phase});
  state_ = in_words([&] {
    const cl::CommandQueue queue = borrower_->queue();
    return std::make_unique<State>(Allocator{device.context(), setting.grant, queue, *borrower_},
                                   programs, setting);
  });
}

Conveyor::~Conveyor() {
  const bool has_ended_well = state_->finish();
  state_.reset();
  std::exception_ptr ignored;  // What is not given back is freed.
  if (has_ended_well) {
    attempt(ignored, [&] { borrower_->give_back(); });
  }
}

std::byte* Conveyor::upload(int slot, std::size_t index) const {
  return state_->slot(slot).uploads[index].mapped;
}

std::byte* Conveyor::download(int slot, std::size_t index) const {
  return state_->slot(slot).downloads[index].mapped;
}

void Conveyor::submit(int slot, std::int64_t chunk, Size size, plan::Commands commands, Done done) {
  state_->submit(slot, chunk, {size, std::move(commands)}, std::move(done));
}

}  // namespace millrace::device
