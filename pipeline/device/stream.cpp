#include "device/stream.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <limits>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "device/launcher.hpp"
#include "plan/codegen/codecs.hpp"

namespace millrace::device {

/// How a chunk gets from its host slot to the kernels, and back. The destructor waits for all the
/// commands that were enqueued.
class TransferStrategy {  // NOLINT(misc-use-internal-linkage): DeviceStream::State holds one.
 public:
  virtual ~TransferStrategy() = default;

  /// The most chunks that may be between enqueue() and the end of finish().
  virtual std::size_t max_in_flight() const { return std::numeric_limits<std::size_t>::max(); }

  /// Enqueues and flushes all of a chunk's commands. Returns the event of the last one.
  virtual cl::Event enqueue(Slot& host_slot, ChunkWork& work) = 0;

  /// Downloads the outputs whose size was not known beforehand. It is called for each chunk in
  /// order, once the chunk's commands are complete, and may run concurrently with enqueue().
  virtual void finish(Slot& /*host_slot*/, ChunkWork& /*work*/) {}
};

namespace {

/// Leaves out the events that are null.
std::vector<cl::Event> wait_list(std::vector<cl::Event> events) {
  std::erase_if(events, [](const cl::Event& event) { return event() == nullptr; });
  return events;
}

/// For a device that shares the host's memory: the kernels work on the host slot itself.
class ZeroCopyTransfer : public TransferStrategy {
 public:
  ZeroCopyTransfer(Allocator& allocator, HostSlots& slots, Launcher& launcher)
      : slots_(slots), launcher_(launcher), compute_(allocator.compute_queue()) {}

  cl::Event enqueue(Slot& host_slot, ChunkWork& work) override {
    slots_.unmap(host_slot);
    launcher_.enqueue(work, host_slot, {});
    cl::Event mapped = slots_.map(host_slot);
    compute_.queue.flush();
    return mapped;
  }

 private:
  HostSlots& slots_;
  Launcher& launcher_;
  DrainedQueue compute_;
};

/// For a device with memory of its own. Uploads, kernels and downloads have a queue each, so three
/// chunks can overlap. OpenCL requires a queue to be flushed before another waits for its events.
class CopyingTransfer : public TransferStrategy {
 public:
  CopyingTransfer(Allocator& allocator, const plan::Schedule& schedule, Launcher& launcher)
      : launcher_(launcher),
        slots_(schedule.device_slots),
        upload_(transfer_queue(allocator)),
        compute_(allocator.compute_queue()),
        download_(transfer_queue(allocator)),
        packed_download_(launcher.encodes() ? transfer_queue(allocator) : download_.queue) {
    for (DeviceSlot& slot : slots_) {
      slot.buffers.uploads = allocator.on_device(schedule.buffers.uploads, "device slots");
      slot.buffers.downloads = allocator.on_device(schedule.buffers.downloads, "device slots");
    }
  }

  /// A device slot stays in use until finish() has read its packed tiles. No event stands for
  /// that when the next chunk is enqueued, so the next chunk must wait on the host.
  std::size_t max_in_flight() const override {
    return launcher_.encodes() ? slots_.size() : TransferStrategy::max_in_flight();
  }

  cl::Event enqueue(Slot& host_slot, ChunkWork& work) override {
    DeviceSlot& slot = slots_[enqueued_count_++ % slots_.size()];

    const auto when_free = wait_list({slots_.size() > 1 ? slot.computed : slot.downloaded});
    cl::Event uploaded;
    for (std::size_t index = 0; index < host_slot.uploads.size(); ++index) {
      const std::int64_t bytes = work.commands.upload_bytes[index];
      if (bytes == 0) {
        continue;
      }
      upload_.queue.enqueueWriteBuffer(slot.buffers.uploads[index].memory, CL_FALSE, 0, bytes,
                                       host_slot.uploads[index].mapped, &when_free, &uploaded);
      work.events.push_back({{.lane = Lane::upload, .name = "samples", .bytes = bytes}, uploaded});
    }
    upload_.queue.flush();

    launcher_.enqueue(work, slot.buffers, wait_list({uploaded, slot.downloaded}));
    slot.computed = work.events.back().event;
    compute_.queue.flush();

    const auto when_computed = wait_list({slot.computed});
    for (std::size_t index = 0; index < host_slot.downloads.size(); ++index) {
      const std::int64_t bytes = work.commands.download_bytes[index];
      if (launcher_.encodes(index) || bytes == 0) {
        continue;
      }
      download_.queue.enqueueReadBuffer(slot.buffers.downloads[index].memory, CL_FALSE, 0, bytes,
                                        host_slot.downloads[index].mapped, &when_computed,
                                        &slot.downloaded);
      work.events.push_back(
          {{.lane = Lane::download, .name = "samples", .bytes = bytes}, slot.downloaded});
    }
    download_.queue.flush();
    return work.events.back().event;
  }

  void finish(Slot& host_slot, ChunkWork& work) override {
    const DeviceSlot& slot = slots_[finished_count_++ % slots_.size()];
    launcher_.download_packed(packed_download_.queue, work, slot.buffers, host_slot);
  }

 private:
  /// A slot in the device's memory, with the events of the last chunk that used it.
  struct DeviceSlot {
    Slot buffers;
    cl::Event computed;
    cl::Event downloaded;
  };

  /// With a single device slot nothing can overlap, so the compute queue does the transfers too.
  cl::CommandQueue transfer_queue(Allocator& allocator) const {
    return slots_.size() > 1 ? allocator.new_queue() : allocator.compute_queue();
  }

  Launcher& launcher_;
  std::vector<DeviceSlot> slots_;
  std::size_t enqueued_count_ = 0;
  std::size_t finished_count_ = 0;
  DrainedQueue upload_;
  DrainedQueue compute_;
  DrainedQueue download_;
  DrainedQueue packed_download_;  ///< Separate, so that it does not wait behind a later chunk.
};

/// JPEG tiles fill only about a tenth of their packed buffer, so pinning it would take longer than
/// it saves.
std::set<std::size_t> pageable_downloads(const plan::Schedule& schedule, const Info& info) {
  std::set<std::size_t> downloads;
  for (const plan::EncodedWrite& write : schedule.encoded) {
    if (write.format.jpeg && !info.unified_memory) {
      downloads.insert(write.write);
    }
  }
  return downloads;
}

PassKernels compile_pass(Device& device, const plan::PlannedPass& planned,
                         const plan::Limits& limits, const std::stop_token& stop,
                         trace::Recorder* recorder) {
  const trace::Scope scope(recorder, {Lane::start, trace::compile_activity});
  const auto compiled = device.compile_all(codegen::generate_pass(planned, limits.style), stop);
  const auto decoders = compiled.begin() + 1 + std::ssize(planned.schedule.encoded);
  return {compiled.front(), {compiled.begin() + 1, decoders}, {decoders, compiled.end()}};
}

}  // namespace

/// The queue of submitted chunks, and the threads that enqueue them and wait for them.
class DeviceStream::State {
 public:
  State(Allocator& allocator, Launcher launcher, const plan::Schedule& schedule, bool shares_gpu,
        Timeline& timeline, trace::Recorder* recorder)
      : shares_gpu_(shares_gpu),
        timeline_(timeline),
        recorder_(recorder),
        device_index_(allocator.context().info.index),
        launcher_(std::move(launcher)),
        slots_(allocator, schedule.buffers.uploads, schedule.buffers.downloads, schedule.host_slots,
               pageable_downloads(schedule, allocator.context().info)) {
    if (allocator.context().info.unified_memory) {
      transfer_ = std::make_unique<ZeroCopyTransfer>(allocator, slots_, launcher_);
    } else {
      transfer_ = std::make_unique<CopyingTransfer>(allocator, schedule, launcher_);
    }
    completion_thread_ = std::jthread([this](const std::stop_token& stop) { complete_all(stop); });
    if (launcher_.blocks()) {
      enqueue_thread_ = std::jthread([this](const std::stop_token& stop) { enqueue_all(stop); });
    }
  }

  Launcher& launcher() { return launcher_; }
  Slot& slot(int index) { return slots_[index]; }

  void submit(int slot, std::int64_t index, ChunkWork work, Done done) {
    std::unique_lock lock(mutex_);
    chunks_.push_back({slot, index, std::move(work), std::move(done)});
    enqueue_ready(lock);
  }

  /// Waits for all submitted chunks, and returns whether they all succeeded.
  bool drain() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return chunks_.empty(); });
    return failure_ == nullptr;
  }

 private:
  struct InFlightChunk {
    int slot = 0;
    std::int64_t index = 0;
    ChunkWork work;
    Done done;
    trace::Clock::time_point enqueued_at;
    cl::Event last_event;
    std::exception_ptr failure;
  };

  bool can_enqueue() const {
    return enqueued_count_ < std::min(chunks_.size(), transfer_->max_in_flight());
  }

  void enqueue_next(std::unique_lock<std::mutex>& lock) {
    InFlightChunk& chunk = chunks_[enqueued_count_];
    chunk.enqueued_at = trace::Clock::now();
    chunk.failure = failure_;
    if (launcher_.blocks()) {
      lock.unlock();
    }
    try_unless_failed(chunk.failure,
                      [&] { chunk.last_event = transfer_->enqueue(slot(chunk.slot), chunk.work); });
    if (launcher_.blocks()) {
      lock.lock();
    }
    failure_ = failure_ ? failure_ : chunk.failure;
    ++enqueued_count_;
  }

  /// Enqueues the chunks that have room. If that would block, it wakes the enqueue thread instead.
  void enqueue_ready(std::unique_lock<std::mutex>& lock) {
    while (!launcher_.blocks() && can_enqueue()) {
      enqueue_next(lock);
    }
    changed_.notify_all();
  }

  void enqueue_all(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return can_enqueue(); })) {
      enqueue_next(lock);
      changed_.notify_all();
    }
  }

  /// Waits for each chunk in order, and reports its outcome. This is a thread rather than an event
  /// callback, because a driver may call back late, or never if the command failed.
  void complete_all(const std::stop_token& stop) {
    std::exception_ptr failure;
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return enqueued_count_ > 0; })) {
      InFlightChunk chunk = std::move(chunks_.front());
      lock.unlock();
      failure = failure ? failure : chunk.failure;
      try_unless_failed(failure, [&] { complete(chunk); });
      chunk.done(failure);

      lock.lock();
      failure_ = failure_ ? failure_ : failure;
      chunks_.pop_front();
      --enqueued_count_;
      enqueue_ready(lock);
    }
  }

  void complete(InFlightChunk& chunk) {
    if (shares_gpu_) {
      sleep_until_ended(chunk.last_event);
    }
    // Every event is checked, because a queue may carry on after a command has failed.
    for (const TracedEvent& traced : chunk.work.events) {
      await(traced.event);
    }
    await(chunk.last_event);
    transfer_->finish(slot(chunk.slot), chunk.work);

    std::vector<DeviceSpan> spans;
    spans.reserve(chunk.work.events.size());
    for (const auto& [activity, event] : chunk.work.events) {
      spans.push_back({activity.lane, event.getProfilingInfo<CL_PROFILING_COMMAND_START>(),
                       event.getProfilingInfo<CL_PROFILING_COMMAND_END>()});
    }
    timeline_.add(spans);
    if (recorder_ != nullptr) {
      record(chunk, spans);
    }
  }

  void record(const InFlightChunk& chunk, const std::vector<DeviceSpan>& spans) {
    const std::vector<TracedEvent>& events = chunk.work.events;
    clock_.observe_queued(chunk.enqueued_at,
                          events.front().event.getProfilingInfo<CL_PROFILING_COMMAND_QUEUED>());
    clock_.observe_ended(trace::Clock::now(), spans.back().end_ns);
    for (std::size_t index = 0; index < spans.size(); ++index) {
      trace::Activity activity = events[index].activity;
      activity.index = chunk.index;
      activity.device = device_index_;
      recorder_->add_device_span(activity, clock_.on_host(spans[index].start_ns),
                                 clock_.on_host(spans[index].end_ns));
    }
  }

  bool shares_gpu_;  ///< Other items of a batch have streams on it too.
  Timeline& timeline_;
  trace::Recorder* recorder_;
  int device_index_;
  DeviceClock clock_;
  Launcher launcher_;
  HostSlots slots_;
  std::unique_ptr<TransferStrategy> transfer_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<InFlightChunk> chunks_;  ///< The first `enqueued_count_` of them are on the device.
  std::size_t enqueued_count_ = 0;
  std::exception_ptr failure_;
  std::jthread completion_thread_;
  std::jthread enqueue_thread_;  ///< Exists only if enqueuing blocks, which submit() must not.
};

DeviceStream::DeviceStream(Device& device, const plan::PlannedPass& planned,
                           const plan::Limits& limits, const memory::Grant& grant,
                           const RingBuffers& rings, Timeline& timeline,
                           const std::stop_token& stop, trace::Recorder* recorder)
    : allocator_(std::make_unique<Allocator>(device.context(), device.buffer_pool(), grant)) {
  const PassKernels kernels = compile_pass(device, planned, limits, stop, recorder);
  const trace::Scope scope(recorder, {Lane::start, trace::allocate_activity});
  state_ = translate_errors([&] {
    return std::make_unique<State>(
        *allocator_, Launcher(*allocator_, kernels, planned, limits, rings, stop, recorder),
        planned.schedule, limits.cores > limits.threads && !limits.unified_memory, timeline,
        recorder);
  });
}

DeviceStream::~DeviceStream() {
  const bool has_succeeded = state_->drain();
  state_.reset();
  if (has_succeeded) {
    std::exception_ptr ignored;  // Buffers that do not reach the pool are freed.
    try_unless_failed(ignored, [&] { allocator_->return_to_pool(); });
  }
}

std::byte* DeviceStream::upload(int slot, std::size_t index) const {
  return state_->slot(slot).uploads[index].mapped;
}

std::byte* DeviceStream::download(int slot, std::size_t index) const {
  return state_->slot(slot).downloads[index].mapped;
}

void DeviceStream::submit(int slot, std::int64_t chunk, Size size, plan::Commands commands,
                          Done done) {
  state_->submit(slot, chunk, {size, std::move(commands)}, std::move(done));
}

void DeviceStream::decode(std::size_t upload, formats::BlockReader& reader, BlockBatch& batch) {
  translate_errors([&] { state_->launcher().decoder(upload).decode(reader, batch); });
}

void DeviceStream::store_block(std::size_t upload, std::int64_t entry,
                               std::span<const std::byte> pixels) {
  translate_errors([&] { state_->launcher().decoder(upload).store(entry, pixels); });
}

std::vector<std::uint64_t> DeviceStream::read_counters(std::size_t kernel) const {
  return translate_errors([&] { return state_->launcher().read_counters(kernel); });
}

}  // namespace millrace::device
