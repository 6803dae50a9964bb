#include "device/transport.hpp"

#include <initializer_list>

namespace millrace::device {
namespace {

/// An in-order queue that is drained before it goes.
struct DrainedQueue {
  explicit DrainedQueue(cl::CommandQueue commands) : queue(std::move(commands)) {}
  DrainedQueue(const DrainedQueue&) = delete;
  DrainedQueue& operator=(const DrainedQueue&) = delete;
  ~DrainedQueue() { clFinish(queue()); }

  cl::CommandQueue queue;
};

/// Those of the events that exist.
std::vector<cl::Event> wait_list(std::initializer_list<cl::Event> events) {
  std::vector<cl::Event> list(events);
  std::erase_if(list, [](const cl::Event& event) { return event() == nullptr; });
  return list;
}

/// With one slot on the device nothing overlaps, so one queue does it all.
cl::CommandQueue transfer_queue(const Allocator& allocator, const plan::Schedule& schedule) {
  return schedule.device_slots > 1 ? allocator.borrower.queue() : allocator.queue;
}

class InPlaceTransport : public Transport {
 public:
  InPlaceTransport(const Allocator& allocator, HostSlots& slots, Launcher& launcher)
      : slots_(slots), launcher_(launcher), compute_(allocator.queue) {}

  cl::Event send(Slot& slot, const Load& load, std::vector<Step>& steps) override {
    slots_.unmap(slot);
    launcher_.enqueue(load, slot, {}, steps);
    cl::Event mapped = slots_.map(slot);
    compute_.queue.flush();
    return mapped;
  }

 private:
  HostSlots& slots_;
  Launcher& launcher_;
  DrainedQueue compute_;
};

/// Three queues, so that one chunk goes up and another comes down while a third is computed. Each
/// is flushed before another waits for its events.
class BusTransport : public Transport {
 public:
  BusTransport(const Allocator& allocator, const plan::Schedule& schedule, Launcher& launcher)
      : launcher_(launcher),
        upload_(transfer_queue(allocator, schedule)),
        compute_(allocator.queue),
        download_(transfer_queue(allocator, schedule)),
        collecting_(launcher.deflatings().empty() ? download_.queue
                                                  : transfer_queue(allocator, schedule)) {
    for (int index = 0; index < schedule.device_slots; ++index) {
      Slot& slot = berths_.emplace_back().slot;
      slot.uploads = allocator.on_device(schedule.buffers.uploads, "device slots");
      slot.downloads = allocator.on_device(schedule.buffers.downloads, "device slots");
    }
  }

  cl::Event send(Slot& slot, const Load& load, std::vector<Step>& steps) override {
    const plan::Commands& commands = load.commands;
    Berth& berth = berths_[sent_++ % berths_.size()];

    const auto when_free = wait_list({berths_.size() > 1 ? berth.computed : berth.downloaded});
    cl::Event uploaded;
    for (std::size_t index = 0; index < slot.uploads.size(); ++index) {
      upload_.queue.enqueueWriteBuffer(berth.slot.uploads[index].memory, CL_FALSE, 0,
                                       commands.upload_bytes[index], slot.uploads[index].mapped,
                                       &when_free, &uploaded);
      steps.push_back(
          {{.lane = trace::Lane::upload, .name = "samples", .bytes = commands.upload_bytes[index]},
           uploaded});
    }
    upload_.queue.flush();

    launcher_.enqueue(load, berth.slot, wait_list({uploaded, berth.downloaded}), steps);
    berth.computed = steps.back().event;
    compute_.queue.flush();

    const auto when_computed = wait_list({berth.computed});
    for (std::size_t index = 0; index < slot.downloads.size(); ++index) {
      if (launcher_.deflatings().contains(index)) {
        continue;
      }
      download_.queue.enqueueReadBuffer(
          berth.slot.downloads[index].memory, CL_FALSE, 0, commands.download_bytes[index],
          slot.downloads[index].mapped, &when_computed, &berth.downloaded);
      steps.push_back({{.lane = trace::Lane::download,
                        .name = "samples",
                        .bytes = commands.download_bytes[index]},
                       berth.downloaded});
    }
    download_.queue.flush();
    return steps.back().event;
  }

  /// A berth is in use until its packed tiles have been collected, which no event foretells.
  std::size_t capacity() const override {
    return launcher_.deflatings().empty() ? Transport::capacity() : berths_.size();
  }

  void collect(Slot& slot, const Load& load, std::vector<Step>& steps) override {
    const Slot& berth = berths_[collected_++ % berths_.size()].slot;
    for (const auto& [write, deflating] : launcher_.deflatings()) {
      deflating.fetch(collecting_.queue, load.size, berth.downloads[write],
                      slot.downloads[write].mapped, steps);
    }
  }

 private:
  /// A slot on the device, and the last commands of the chunk that used it last.
  struct Berth {
    Slot slot;
    cl::Event computed;
    cl::Event downloaded;
  };

  Launcher& launcher_;
  std::vector<Berth> berths_;
  std::size_t sent_ = 0;
  std::size_t collected_ = 0;
  DrainedQueue upload_;
  DrainedQueue compute_;
  DrainedQueue download_;
  DrainedQueue collecting_;  ///< Apart, so that it does not wait behind a later chunk.
};

}  // namespace

std::unique_ptr<Transport> in_place_transport(const Allocator& allocator, HostSlots& slots,
                                              Launcher& launcher) {
  return std::make_unique<InPlaceTransport>(allocator, slots, launcher);
}

std::unique_ptr<Transport> bus_transport(const Allocator& allocator, const plan::Schedule& schedule,
                                         Launcher& launcher) {
  return std::make_unique<BusTransport>(allocator, schedule, launcher);
}

}  // namespace millrace::device
