#include "run/flow.hpp"

#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <future>
#include <optional>
#include <utility>
#include <vector>

#include "memory/machine.hpp"
#include "plan/commands.hpp"
#include "run/dispatcher.hpp"
#include "run/gather.hpp"

namespace millrace::run {
namespace {

namespace flow = tbb::flow;

/// Every task starts at the dispatcher, and its outcome goes back there. No node has a priority,
/// since those have a race in oneTBB 2021.8.
class Flow {
 public:
  explicit Flow(const PassSetting& setting) : setting_(setting), dispatcher_(setting) {
    flow::make_edge(open_, dispatch_);
    flow::make_edge(decode_, dispatch_);
    flow::make_edge(gather_, dispatch_);
    flow::make_edge(compute_, dispatch_);
    flow::make_edge(scatter_, dispatch_);
    flow::make_edge(encode_, dispatch_);
  }

  void run() {
    dispatch_.try_put({});
    graph_.wait_for_all();
    dispatcher_.conclude();
  }

 private:
  template <typename Step>
  using HostNode = flow::function_node<Step, Outcome>;
  using OpenNode = flow::async_node<Open, Outcome>;
  using DeviceNode = flow::async_node<Compute, Outcome>;

  /// An exception must not reach the graph, which would drop the outcomes of other tasks.
  template <typename Step>
  Outcome attempt(Step step) const {
    try {
      perform(step);
      return {step};
    } catch (...) {
      return {.failure = std::current_exception()};
    }
  }

  template <typename Step>
  HostNode<Step> host_node() {
    return {graph_, flow::unlimited, [this](const Step& step) { return attempt(step); }};
  }

  trace::Activity on_block(trace::Lane lane, plan::StoreId id, std::int64_t index) const {
    const plan::Store& store = setting_.stores[id];
    return {lane, store.name, index, store.layout.grid.rect(index).area() * store.pixel_bytes()};
  }

  /// It mostly waits for the driver, so it leaves the graph's threads, perhaps only one, to decode.
  void open(const Open& step, OpenNode::gateway_type& gateway) {
    const auto done = [step, &gateway](Outcome outcome) {
      outcome.culprit = outcome.failure ? step.station : nullptr;
      gateway.try_put(outcome);
      gateway.release_wait();
    };
    gateway.reserve_wait();
    try {
      openings_.push_back(
          std::async(std::launch::async, [this, step, done] { done(attempt(step)); }));
    } catch (...) {
      done({.failure = std::current_exception()});
    }
  }

  void perform(const Open& step) const { setting_.open_stream(*step.station); }

  void perform(Decode& decode) const {
    const trace::Scope scope(setting_.recorder,
                             on_block(trace::Lane::read, decode.store, decode.block->index));
    decode.reader->codec->read(decode.block->index, decode.block->buffer->values());
    decode.seconds = scope.seconds();
  }

  void perform(const Gather& step) const {
    const trace::Scope scope(setting_.recorder,
                             {trace::Lane::gather, "gather", step.slot->chunk.step});
    gather(setting_, *step.slot);
  }

  void perform(const Scatter& scatter) const {
    const trace::Scope scope(setting_.recorder,
                             {trace::Lane::scatter, "scatter", scatter.slot->chunk.step});
    for (const Share& share : scatter.slot->shares) {
      copy_overlap(share.from, share.to);
    }
  }

  void perform(Encode& encode) const {
    const Piece& piece = encode.piece;
    if (encode.part != Encode::Phase::writing) {
      const bool has_work =
          setting_.stores[encode.store].layout.is_compressed && !piece.is_deflated();
      const trace::Scope scope(has_work ? setting_.recorder : nullptr,
                               on_block(trace::Lane::encode, encode.store, piece.index));
      if (piece.packed) {
        encode.writer->codec->adopt(piece.index, *piece.packed, piece.pixels.data);
      } else {
        encode.writer->codec->encode(piece.index, piece.pixels);
      }
      encode.seconds = scope.seconds();
    }
    if (encode.part == Encode::Phase::encoding) {
      return;
    }
    const trace::Scope scope(setting_.recorder,
                             on_block(trace::Lane::write, encode.store, piece.index));
    setting_.tally.writing.enter();
    encode.writer->codec->write();
    setting_.tally.writing.leave();
  }

  /// No thread of the graph waits for the device.
  static void submit(const Compute& compute, DeviceNode::gateway_type& gateway) {
    Station* station = compute.slot->station;
    const auto done = [compute, station, &gateway](const std::exception_ptr& failure) {
      gateway.try_put(failure ? Outcome{.failure = failure, .culprit = station} : Outcome{compute});
      gateway.release_wait();
    };
    gateway.reserve_wait();
    try {
      plan::Commands commands = plan::chunk_commands(station->planned, compute.slot->chunk.regions,
                                                     station->limits.style);
      station->stream->submit(compute.slot->index, compute.slot->chunk.step,
                              compute.slot->chunk.visit.chunk.size(), std::move(commands), done);
    } catch (...) {
      done(std::current_exception());
    }
  }

  void dispatch(const Outcome& outcome) {
    // A thread runs its newest task first. That must not be a decode, or the chunks under way would
    // wait until there is no room left to decode into.
    std::vector<Task> tasks = dispatcher_.follow(outcome);
    std::ranges::stable_partition(
        tasks, [](const Task& task) { return std::holds_alternative<Decode>(task); });
    for (const Task& task : tasks) {
      std::visit([this](const auto& step) { start(step); }, task);
    }
  }

  void start(const Open& step) { open_.try_put(step); }
  void start(const Decode& step) { decode_.try_put(step); }
  void start(const Gather& step) { gather_.try_put(step); }
  void start(const Compute& step) { compute_.try_put(step); }
  void start(const Scatter& step) { scatter_.try_put(step); }
  void start(const Encode& step) { encode_.try_put(step); }

  const PassSetting& setting_;
  Dispatcher dispatcher_;
  flow::graph graph_;
  flow::function_node<Outcome> dispatch_{graph_, flow::serial,
                                         [this](const Outcome& outcome) { dispatch(outcome); }};
  OpenNode open_{graph_, flow::serial, [this](const Open& step, OpenNode::gateway_type& gateway) {
                   open(step, gateway);
                 }};
  HostNode<Decode> decode_ = host_node<Decode>();
  HostNode<Gather> gather_ = host_node<Gather>();
  DeviceNode compute_{graph_, flow::serial, &Flow::submit};
  HostNode<Scatter> scatter_ = host_node<Scatter>();
  HostNode<Encode> encode_ = host_node<Encode>();
  std::vector<std::future<void>> openings_;
};

}  // namespace

int usable_cores() {
  return memory::usable_cores(tbb::info::default_concurrency());
}

void run_flow(const PassSetting& setting) {
  const int threads = setting.limits.threads;
  std::optional<tbb::global_control> more_than_cores;
  if (threads > tbb::info::default_concurrency()) {
    more_than_cores.emplace(tbb::global_control::max_allowed_parallelism, threads);
  }
  tbb::task_arena(threads).execute([&] { Flow(setting).run(); });
}

}  // namespace millrace::run
