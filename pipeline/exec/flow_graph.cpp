#include "exec/flow_graph.hpp"

#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

#include "core/error.hpp"
#include "exec/arenas.hpp"
#include "plan/commands.hpp"
#include "plan/schedule.hpp"

namespace millrace::exec {
namespace {

namespace flow = tbb::flow;

/// Fills `target` from decoded blocks. The planes of a ring follow each other, in a block and in
/// the upload.
void gather_blocks(const std::vector<CachedBlock*>& blocks, const OpenStore& open,
                   const PixelView& target, const plan::Limits& limits) {
  const auto copy = [&](std::int64_t index, const auto& copy_pixels) {
    const std::int64_t plane = index % open.read_planes;
    PixelView from = blocks[index / open.read_planes]->pixels;
    PixelView to = target;
    from.data += plane * open.grid().block.area() * target.pixel_bytes;
    to.data += plane * target.rect.area() * target.pixel_bytes;
    copy_pixels(from, to);
  };
  const std::int64_t count = std::ssize(blocks) * open.read_planes;
  if (limits.unified_memory) {
    for (std::int64_t index = 0; index < count; ++index) {
      copy(index, copy_overlap);
    }
    return;
  }
  // A slot is pinned memory, which is scarce, so idle threads help to fill it sooner. Isolation
  // keeps this thread from starting on a long task while it waits for them.
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(std::int64_t{0}, count,
                      [&](std::int64_t index) { copy(index, copy_overlap_nontemporal); });
  });
}

template <typename Real>
void store_rows(std::span<const double> values, Size size, std::int64_t pitch, std::byte* upload) {
  auto* rows = reinterpret_cast<Real*>(upload);
  std::fill_n(rows, pitch * size.height, Real{0});
  for (std::int64_t row = 0; row < size.height; ++row) {
    std::ranges::transform(values.subspan(row * size.width, size.width), rows + row * pitch,
                           [](double value) { return static_cast<Real>(value); });
  }
}

void gather_table(const graph::Table& table, const Rect& rect, std::span<const OpenStore> stores,
                  const plan::KernelStyle& style, std::span<double> room, std::byte* upload) {
  const std::span<double> values = room.first(rect.area());
  std::ranges::fill(values, 0.0);
  if (table.taps_of) {
    const std::vector<double>& taps = stores[*table.taps_of].taps;
    ensure(taps.size() <= values.size(), "a window has room for its taps");
    std::ranges::copy(taps, values.begin());
  } else {
    table.fill(rect, values);
  }
  const auto store =
      style.real_bits == 64 && !table.as_floats ? store_rows<double> : store_rows<float>;
  store(values, rect.size(), plan::band_pitch(rect.width, style), upload);
}

/// Lists where blocks lie in a cache on the device, which gathers them itself.
void list_offsets(const std::vector<CachedBlock*>& blocks, std::int64_t block_bytes,
                  std::byte* upload) {
  std::ranges::transform(blocks, reinterpret_cast<std::uint32_t*>(upload),
                         [&](const CachedBlock* block) {
                           return static_cast<std::uint32_t>(block->entry * block_bytes);
                         });
}

/// Fills the slot's uploads from its chunk's decoded blocks and from the pass's tables.
void gather_slot(const Slot& slot, std::span<const OpenStore> stores) {
  const DevicePass& device = *slot.device;
  const std::vector<graph::NodeId>& uploads = device.planned.program.uploads;
  for (std::size_t index = 0; index < uploads.size(); ++index) {
    const graph::Node& node = device.planned.pass.graph[uploads[index]];
    const Rect& rect = slot.chunk.regions.computed[uploads[index]];
    std::byte* upload = device.stream->upload(slot.index, index);
    const auto* read = std::get_if<graph::Read>(&node.operation);
    if (read == nullptr) {
      gather_table(std::get<graph::Table>(node.operation), rect, stores, device.limits.style,
                   slot.table.values(), upload);
    } else if (const auto* decoded = device.planned.schedule.find_decoded(read->store)) {
      list_offsets(slot.chunk.blocks.at(read->store), decoded->format.block_bytes(), upload);
    } else if (!read->is_resident) {
      const std::int64_t pixel_bytes = node.bands * traits(read->type).bytes;
      gather_blocks(slot.chunk.blocks.at(read->store), stores[read->store],
                    PixelView::tight(upload, rect, pixel_bytes), device.limits);
    }
  }
}

trace::Activity block_activity(trace::Lane lane, const plan::Store& store, std::int64_t index) {
  return {lane, store.name, index, store.layout.grid.rect(index).area() * store.pixel_bytes()};
}

class PassNodes;

/// A flow graph, with the nodes of each pass that runs in it.
struct FlowGraph {
  flow::graph graph;
  std::mutex dispatching;  ///< The dispatchers share the run's stores and statistics.
  std::list<PassNodes> passes;
};

/// A node for each kind of task, and a serial node for the dispatcher. Every task starts at the
/// dispatcher, and its outcome goes back there. No node has a priority, since priorities have a
/// race in oneTBB 2021.8.
class PassNodes {
 public:
  PassNodes(FlowGraph& owner, Dispatcher& dispatcher, RunContext& context)
      : owner_(owner), dispatcher_(dispatcher), context_(context) {
    flow::make_edge(open_, dispatch_);
    flow::make_edge(decode_, dispatch_);
    flow::make_edge(decode_batch_, dispatch_);
    flow::make_edge(gather_, dispatch_);
    flow::make_edge(compute_, dispatch_);
    flow::make_edge(scatter_, dispatch_);
    flow::make_edge(encode_, dispatch_);
  }

  /// Lets the dispatcher issue whatever it can, or tells it of another pass's failure.
  void wake(const std::exception_ptr& failure = nullptr) {
    dispatch_.try_put({.failure = failure});
  }

 private:
  template <typename Kind>
  using HostNode = flow::function_node<Kind, Outcome>;
  using OpenNode = flow::async_node<Open, Outcome>;
  using DeviceNode = flow::async_node<Compute, Outcome>;

  void dispatch(const Outcome& outcome) {
    if (const auto* compute = outcome.task ? std::get_if<Compute>(&*outcome.task) : nullptr) {
      find_downloads(*compute->slot);
    }
    std::unique_lock lock(owner_.dispatching);
    std::vector<Task> tasks = dispatcher_.dispatch(outcome);
    lock.unlock();
    wake_other_passes(outcome);
    // A thread runs its newest task first. That must not be a decode, or the chunks in flight would
    // wait until there is no room left to decode into.
    std::ranges::stable_partition(
        tasks, [](const Task& task) { return std::holds_alternative<Decode>(task); });
    for (const Task& task : tasks) {
      std::visit([this](const auto& each) { start(each); }, task);
    }
  }

  /// Another pass may have been waiting for a block that this one has written.
  void wake_other_passes(const Outcome& outcome) {
    const bool has_written = outcome.task && std::holds_alternative<Encode>(*outcome.task);
    const bool has_new_failure = dispatcher_.failure() && !std::exchange(has_failed_, true);
    for (PassNodes& other : owner_.passes) {
      if (&other != this && (has_written || has_new_failure)) {
        other.wake(dispatcher_.failure());
      }
    }
  }

  void start(const Open& task) { open_.try_put(task); }
  void start(const Decode& task) { decode_.try_put(task); }
  void start(const DecodeBatch& task) { decode_batch_.try_put(task); }
  void start(const Gather& task) { gather_.try_put(task); }
  void start(const Compute& task) { compute_.try_put(task); }
  void start(const Scatter& task) { scatter_.try_put(task); }
  void start(const Encode& task) { encode_.try_put(task); }

  /// An exception must not reach the graph, which would drop the outcomes of other tasks.
  template <typename Kind>
  Outcome attempt(Kind task) const {
    try {
      perform(task);
      return {task};
    } catch (...) {
      return {.failure = std::current_exception()};
    }
  }

  template <typename Kind>
  HostNode<Kind> host_node() {
    return {graph_, flow::unlimited, [this](const Kind& task) { return attempt(task); }};
  }

  static void perform(const Open& open) { open.device->stream_is_open.get(); }

  void perform(Decode& decode) const {
    const CachedBlock& block = *decode.block;
    const trace::Scope scope(context_.recorder,
                             block_activity(trace::Lane::read, decode.cache->store(), block.index));
    decode.cache->read_ahead(decode.announced);
    decode.reader->codec->read(block.index, block.buffer->bytes);
    if (const plan::DecodedRead* read = decode.cache->on_device()) {
      dispatcher_.decoding_stream().store_block(read->upload, block.entry, block.buffer->bytes);
    }
    decode.seconds = scope.seconds();
  }

  void perform(DecodeBatch& decode) const {
    decode.cache->read_ahead(decode.announced);
    dispatcher_.decoding_stream().decode(decode.cache->on_device()->upload, *decode.reader->codec,
                                         decode.batch);
  }

  void perform(const Gather& gather) const {
    const trace::Scope scope(context_.recorder,
                             {trace::Lane::gather, "gather", gather.slot->chunk.ordinal});
    gather_slot(*gather.slot, dispatcher_.stores());
  }

  void perform(const Scatter& scatter) const {
    const trace::Scope scope(context_.recorder,
                             {trace::Lane::scatter, "scatter", scatter.slot->chunk.ordinal});
    for (const Fragment& fragment : scatter.slot->fragments) {
      copy_overlap(fragment.from, fragment.to);
    }
  }

  void perform(Encode& encode) const {
    const CompleteBlock& block = encode.block;
    const plan::Store& store = encode.assembler->store();
    formats::BlockWriter& writer = *encode.writer->codec;
    if (encode.phase != Encode::Phase::writing) {
      const bool has_work = store.layout.is_compressed && !block.is_encoded();
      const trace::Scope scope(has_work ? context_.recorder : nullptr,
                               block_activity(trace::Lane::encode, store, block.index));
      if (!block.packed.empty()) {
        writer.adopt(block.index, block.packed, block.pixels.data);
      } else {
        writer.encode(block.index, block.pixels);
      }
      encode.seconds = scope.seconds();
    }
    if (encode.phase != Encode::Phase::encoding) {
      const trace::Scope scope(context_.recorder,
                               block_activity(trace::Lane::write, store, block.index));
      context_.stats.writing.enter();
      writer.write();
      context_.stats.writing.leave();
    }
  }

  /// Opening mostly waits for the driver, so it gets a thread of its own and leaves the graph's
  /// threads, of which there may be only one, to decode.
  void open(const Open& task, OpenNode::gateway_type& gateway) {
    const auto done = [task, &gateway](Outcome outcome) {
      outcome.failed_device = outcome.failure ? task.device : nullptr;
      gateway.try_put(outcome);
      gateway.release_wait();
    };
    gateway.reserve_wait();
    if (task.device->stream_is_open.wait_for(std::chrono::seconds(0)) ==
        std::future_status::ready) {
      done(attempt(task));
      return;
    }
    try {
      openings_.push_back(
          std::async(std::launch::async, [this, task, done] { done(attempt(task)); }));
    } catch (...) {
      done({.failure = std::current_exception()});
    }
  }

  /// Hands a chunk to the device's stream, so that no thread of the graph waits for the device.
  void submit(const Compute& compute, DeviceNode::gateway_type& gateway) const {
    const Slot& slot = *compute.slot;
    DevicePass* device = slot.device;
    const auto done = [compute, device, &gateway](const std::exception_ptr& failure) {
      gateway.try_put(failure ? Outcome{.failure = failure, .failed_device = device}
                              : Outcome{compute});
      gateway.release_wait();
    };
    const plan::Pass& pass = device->planned.pass;
    const std::int64_t ring_slot =
        pass.measures() ? 0 : dispatcher_.stores()[pass.writes.front().store].ring_slot;
    gateway.reserve_wait();
    try {
      device->stream->submit(slot.index, slot.chunk.ordinal, slot.chunk.visit.chunk.size(),
                             plan::chunk_commands(device->planned, slot.chunk.regions,
                                                  device->limits.style, ring_slot),
                             done);
    } catch (...) {
      done(std::current_exception());
    }
  }

  /// A mapped buffer may lie elsewhere after each submission.
  static void find_downloads(Slot& slot) {
    for (std::size_t index = 0; index < slot.downloads.size(); ++index) {
      slot.downloads[index] = slot.device->stream->download(slot.index, index);
    }
  }

  FlowGraph& owner_;
  Dispatcher& dispatcher_;
  RunContext& context_;
  bool has_failed_ = false;
  flow::graph& graph_ = owner_.graph;
  flow::function_node<Outcome> dispatch_{graph_, flow::serial,
                                         [this](const Outcome& outcome) { dispatch(outcome); }};
  OpenNode open_{graph_, flow::serial, [this](const Open& task, OpenNode::gateway_type& gateway) {
                   open(task, gateway);
                 }};
  HostNode<Decode> decode_ = host_node<Decode>();
  HostNode<DecodeBatch> decode_batch_ = host_node<DecodeBatch>();
  HostNode<Gather> gather_ = host_node<Gather>();
  DeviceNode compute_{
      graph_, flow::serial,
      [this](const Compute& task, DeviceNode::gateway_type& gateway) { submit(task, gateway); }};
  HostNode<Scatter> scatter_ = host_node<Scatter>();
  HostNode<Encode> encode_ = host_node<Encode>();
  std::vector<std::future<void>> openings_;
};

}  // namespace

void run_flow_graph(std::span<Dispatcher* const> dispatchers, int threads, RunContext& context) {
  run_in_arena(threads, [&] {
    FlowGraph flow_graph;
    for (Dispatcher* dispatcher : dispatchers) {
      flow_graph.passes.emplace_back(flow_graph, *dispatcher, context);
    }
    for (PassNodes& pass : flow_graph.passes) {
      pass.wake();
    }
    flow_graph.graph.wait_for_all();
  });
}

}  // namespace millrace::exec
