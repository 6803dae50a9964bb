#pragma once

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/units.hpp"
#include "exec/dispatcher.hpp"
#include "job/request.hpp"
#include "plan/describe.hpp"
#include "stages/builtin.hpp"
#include "tests/support/catch.hpp"

// A pass with real bookkeeping, and with stand-ins for the files and the device.

namespace millrace::exec {

inline std::byte pattern_at(std::int64_t x, std::int64_t y) {
  return static_cast<std::byte>(x * 7 + y * 13);
}

/// An image of pattern_at() that logs each decode. Its block `damaged` cannot be decoded.
class PatternSource final : public formats::BlockSource {
 public:
  explicit PatternSource(const BlockLayout& layout) : header_{{layout.grid.image}, layout} {}

  const formats::Header& header() const override { return header_; }

  std::unique_ptr<formats::BlockReader> reader() const override {
    ++readers;
    return std::make_unique<Reader>(*this);
  }

  /// Waits for at least `awaited` decodes, and returns the blocks of all so far, sorted.
  std::vector<std::int64_t> decodes(std::size_t awaited = 0) const {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return decodes_.size() >= awaited; });
    std::ranges::sort(decodes_);
    return decodes_;
  }

  std::int64_t damaged = -1;
  mutable std::atomic<int> readers = 0;

 private:
  struct Reader final : formats::BlockReader {
    explicit Reader(const PatternSource& owner) : source(owner) {}

    void read(std::int64_t index, std::span<std::byte> pixels) override {
      const BlockLayout& layout = source.header_.layout;
      ensure(!layout.sequential || index > std::exchange(last, index), "indices rise");
      {
        const std::scoped_lock lock(source.mutex_);
        source.decodes_.push_back(index);
        source.changed_.notify_all();
      }
      if (index == source.damaged) {
        fail(ErrorKind::file, "damaged");
      }
      const Rect rect = layout.grid.rect(index);
      for (std::int64_t y = 0; y < rect.height; ++y) {
        for (std::int64_t x = 0; x < rect.width; ++x) {
          pixels[y * layout.grid.block.width + x] = pattern_at(rect.x + x, rect.y + y);
        }
      }
    }

    const PatternSource& source;
    std::int64_t last = -1;
  };

  formats::Header header_;
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  mutable std::vector<std::int64_t> decodes_;
};

/// The simulation checks each block itself, so the sink's writers are never called.
class UnusedSink final : public formats::BlockSink {
 public:
  std::unique_ptr<formats::BlockWriter> writer(Layer /*layer*/) override { return nullptr; }
};

/// Runs a median's pass through a Dispatcher, finishing its tasks in a random order. The simulated
/// device copies each chunk unchanged, so the output must be the input.
struct SimulatedPass {
  static constexpr Size image{200, 150};

  SimulatedPass(const BlockLayout& input, const BlockLayout& output, Size chunk,
                int device_count = 1)
      : source(std::make_shared<PatternSource>(input)),
        limits{.device_bytes = 64 * mib,
               .max_alloc_bytes = 64 * mib,
               .host_bytes = 64 * mib,
               .chunk = chunk,
               .threads = 4,
               .devices = device_count},
        states(device_count) {
    static const graph::Registry registry = stages::builtin_stages();
    const job::Request request{.inputs = {{"", "in"}}, .stages = {"median: 2"}, .output = "o.tif"};
    const plan::Description description = plan::describe(job::check(request, registry), {{image}});
    const plan::ScheduledWork work =
        plan::schedule_work({{{"in", input}, {"out", output}},
                             plan::passes_by_size(description.graph, description.writes)},
                            limits);
    REQUIRE(work.passes.size() == 1);
    planned = work.passes.front();
    stores.emplace_back(work.stores[0]).source = source;
    stores.emplace_back(work.stores[1]).sink = std::make_shared<UnusedSink>();
  }

  /// Makes one attempt at the unwritten blocks, and throws its first failure. `before_task` is
  /// given the number of tasks so far, and may throw to fail the next.
  void attempt(unsigned seed, const std::function<void(int)>& before_task = [](int) {}) {
    std::vector<DevicePass> devices;
    devices.reserve(states.size());
    for (DeviceState& state : states) {
      devices.push_back({state, limits, {}, planned});
    }
    const memory::Grant grant(governor, {.host = planned.schedule.host_bytes}, {0, 128 * mib},
                              context.ledger, {});
    Dispatcher dispatcher(planned, stores[1].unwritten(), stores, devices, grant, context);
    std::mt19937 random(seed);
    std::vector<Task> in_flight = dispatcher.dispatch({});
    bool has_failed = false;
    for (int count = 0; !in_flight.empty(); ++count) {
      std::swap(in_flight[random() % in_flight.size()], in_flight.back());
      Outcome outcome{in_flight.back()};
      in_flight.pop_back();
      try {
        before_task(count);
        std::visit([this](const auto& task) { this->perform(task); }, *outcome.task);
      } catch (const Error&) {
        outcome = {.failure = std::current_exception()};
        has_failed = true;
      }
      const std::vector<Task> issued = dispatcher.dispatch(outcome);
      tasks_after_failure += has_failed ? std::ssize(issued) : 0;
      in_flight.insert(in_flight.end(), issued.begin(), issued.end());
    }
    dispatcher.finish();
  }

  bool has_written_each_block_once() const {
    std::vector<std::int64_t> sorted = written;
    std::ranges::sort(sorted);
    return wrong_px == 0 && sorted == stores[1].grid().touching(Rect::of(image));
  }

  memory::Governor governor;
  DevicePool pool;
  std::stop_source stop;
  RunContext context{governor, {pool, {}}, {.stop = stop.get_token()}};
  std::shared_ptr<PatternSource> source;
  plan::Limits limits;
  std::vector<DeviceState> states;
  plan::PlannedPass planned;
  std::vector<OpenStore> stores;

  std::vector<std::int64_t> written;  ///< The output's blocks, in the order of their writing.
  std::int64_t wrong_px = 0;
  std::int64_t tasks_after_failure = 0;

 private:
  void count_wrong_pixels(const PixelView& view) {
    for (std::int64_t y = 0; y < view.rect.height; ++y) {
      for (std::int64_t x = 0; x < view.rect.width; ++x) {
        wrong_px += view.row(y)[x] == pattern_at(view.rect.x + x, view.rect.y + y) ? 0 : 1;
      }
    }
  }

  static void perform(const Open& /*open*/) {}
  static void perform(const DecodeBatch& /*decode*/) { FAIL("the host decodes every block"); }
  static void perform(const Compute& /*compute*/) {}

  static void perform(const Decode& decode) {
    decode.reader->codec->read(decode.block->index, decode.block->buffer->bytes);
  }

  void perform(const Gather& gather) {
    Slot& slot = *gather.slot;
    const Rect with_halo = slot.chunk.regions.stores.at(0);
    std::vector<std::byte> upload(with_halo.area());
    const PixelView gathered = PixelView::tight(upload.data(), with_halo, 1);
    for (const CachedBlock* block : slot.chunk.blocks.at(0)) {
      copy_overlap(block->pixels, gathered);
    }
    count_wrong_pixels(gathered);

    std::vector<std::byte>& download = downloads_[&slot];
    download.resize(image.area());
    slot.downloads = {download.data()};
    copy_overlap(gathered, PixelView::tight(download.data(), slot.chunk.visit.chunk, 1));
  }

  static void perform(const Scatter& scatter) {
    for (const Fragment& fragment : scatter.slot->fragments) {
      copy_overlap(fragment.from, fragment.to);
    }
  }

  void perform(const Encode& encode) {
    count_wrong_pixels(encode.block.pixels);
    if (encode.phase != Encode::Phase::encoding) {
      written.push_back(encode.block.index);
    }
  }

  std::map<const Slot*, std::vector<std::byte>> downloads_;
};

inline BlockLayout tiles_of(Size block) {
  return {.grid = {SimulatedPass::image, block}, .is_compressed = true};
}

inline BlockLayout rows_of(std::int64_t rows) {
  return {.grid = {SimulatedPass::image, {SimulatedPass::image.width, rows}},
          .sequential = true,
          .is_compressed = true};
}

}  // namespace millrace::exec
