#include "device/conveyor.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "device/device_clock.hpp"
#include "device/transport.hpp"

namespace millrace::device {

class Conveyor::State {
 public:
  State(const Allocator& allocator, const Programs& programs, const Setting& setting)
      : setting_(setting),
        launcher_(allocator, programs, schedule().buffers, setting.limits.group, setting.recorder),
        slots_(allocator, schedule().buffers, schedule().host_slots),
        transport_(allocator.context.info.unified_memory
                       ? in_place_transport(allocator, slots_, launcher_)
                       : bus_transport(allocator, schedule(), launcher_)),
        watcher_([this](const std::stop_token& stop) { watch(stop); }) {}

  Slot& slot(int index) { return slots_[index]; }

  void submit(int index, std::int64_t chunk, const plan::Commands& commands, Done done) {
    Journey journey{.chunk = chunk, .sent = trace::Clock::now(), .done = std::move(done)};
    if (!send_failure_) {
      try {
        in_words([&] { journey.arrival = transport_->send(slot(index), commands, journey.steps); });
      } catch (...) {
        send_failure_ = std::current_exception();
      }
    }
    journey.failure = send_failure_;
    const std::scoped_lock lock(mutex_);
    journeys_.push_back(std::move(journey));
    submitted_.notify_one();
  }

 private:
  struct Journey {
    std::int64_t chunk = 0;
    trace::Clock::time_point sent;
    Done done;
    std::vector<Step> steps;
    cl::Event arrival;
    std::exception_ptr failure;
  };

  // A thread waits for the chunks, because a driver may call an event's callback late, or never
  // if the command failed.
  void watch(const std::stop_token& stop) {
    std::exception_ptr failure;
    while (std::optional<Journey> journey = next_journey(stop)) {
      failure = failure ? failure : journey->failure;
      try {
        if (!failure) {
          in_words([&] { follow(*journey); });
        }
      } catch (...) {
        failure = std::current_exception();
      }
      journey->done(failure);
    }
  }

  std::optional<Journey> next_journey(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!submitted_.wait(lock, stop, [&] { return !journeys_.empty(); })) {
      return std::nullopt;
    }
    Journey journey = std::move(journeys_.front());
    journeys_.pop_front();
    return journey;
  }

  /// Checks every command, since a queue may go on after one has failed.
  void follow(const Journey& journey) {
    std::vector<Span> spans;
    for (const auto& [activity, event] : journey.steps) {
      await(event);
      spans.push_back({activity.lane, event.getProfilingInfo<CL_PROFILING_COMMAND_START>(),
                       event.getProfilingInfo<CL_PROFILING_COMMAND_END>()});
    }
    await(journey.arrival);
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
  std::exception_ptr send_failure_;

  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::deque<Journey> journeys_;
  std::jthread watcher_;
};

Conveyor::Conveyor(Device& device, const Setting& setting) {
  const plan::PlannedPass& planned = setting.planned;
  const auto programs = trace::timed(setting.recorder, {Lane::start, "compile"}, [&] {
    return device.compile(codegen::generate(planned.pass, planned.program, setting.limits.style));
  });
  const trace::Scope scope(setting.recorder, {Lane::start, "allocate buffers"});
  state_ = in_words([&] {
    const cl::CommandQueue queue = device.context().new_queue();
    return std::make_unique<State>(Allocator{device.context(), setting.grant, queue}, *programs,
                                   setting);
  });
}

Conveyor::~Conveyor() = default;

std::byte* Conveyor::upload(int slot, std::size_t index) const {
  return state_->slot(slot).uploads[index].mapped;
}

std::byte* Conveyor::download(int slot, std::size_t index) const {
  return state_->slot(slot).downloads[index].mapped;
}

void Conveyor::submit(int slot, std::int64_t chunk, const plan::Commands& commands, Done done) {
  state_->submit(slot, chunk, commands, std::move(done));
}

}  // namespace millrace::device
