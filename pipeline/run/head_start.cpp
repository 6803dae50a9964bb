#include "run/head_start.hpp"

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "core/units.hpp"
#include "memory/governor.hpp"
#include "memory/machine.hpp"
#include "plan/regions.hpp"

namespace millrace::run {
namespace {

/// One input's part of a head start.
struct Portion {
  std::string name;
  int threads = 0;
  std::set<std::int64_t> blocks;
  std::int64_t bytes = 0;
};

Portion portion_of(const formats::Header& header, const Rect& needed, std::int64_t bytes,
                   int threads) {
  // Tiny blocks cost more to keep track of than to decode.
  constexpr std::int64_t most_blocks = 16'384;
  const BlockLayout& layout = header.layout;
  const Rect span = layout.grid.span(needed);
  const std::int64_t readers = std::min({std::int64_t{layout.sequential ? 1 : threads}, span.area(),
                                         bytes / (2 * layout.worker_bytes + header.block_bytes())});
  const std::int64_t readers_bytes = readers * layout.worker_bytes;
  const std::int64_t count =
      std::min({(bytes - readers_bytes) / header.block_bytes(), span.area(), most_blocks});
  Portion portion{.threads = static_cast<int>(readers),
                  .bytes = readers_bytes + count * header.block_bytes()};
  for (std::int64_t block = 0; block < count; ++block) {
    portion.blocks.insert((span.y + block / span.width) * layout.grid.columns() + span.x +
                          block % span.width);
  }
  return portion;
}

/// Cuts room for blocks from slabs of huge pages, since faults of small ones would hold up the
/// driver. A slab goes with its last block.
class Slabs {
 public:
  struct Room {
    std::shared_ptr<memory::HostBuffer<>> slab;
    std::span<std::byte> bytes;
  };

  Slabs(const memory::Grant& grant, std::int64_t blocks, std::int64_t block_bytes)
      : grant_(grant), blocks_left_(blocks), block_bytes_(block_bytes) {}

  Room cut() {
    const std::scoped_lock lock(mutex_);
    if (rest_.bytes.empty()) {
      const std::int64_t blocks = std::min(blocks_left_, divide_up(32 * mib, block_bytes_));
      rest_.slab = std::make_shared<memory::HostBuffer<>>(grant_, blocks * block_bytes_, "slabs");
      rest_.bytes = rest_.slab->values();
      memory::prefer_huge_pages(rest_.bytes);
      blocks_left_ -= blocks;
    }
    Room room{rest_.slab, rest_.bytes.first(block_bytes_)};
    rest_.bytes = rest_.bytes.subspan(block_bytes_);
    return room;
  }

 private:
  const memory::Grant& grant_;
  std::int64_t blocks_left_;
  std::int64_t block_bytes_;
  std::mutex mutex_;
  Room rest_;
};

/// Blocks that are decoded before they are asked for. Each is handed out once.
class EarlyBlocks {
 public:
  EarlyBlocks(const formats::BlockSource& source, const HeadStart& start, Portion portion)
      : source_(source),
        start_(start),
        portion_(std::move(portion)),
        grant_(std::in_place, start.governor, memory::Bytes{.host = portion_.bytes}, no_limit,
               ledger_, std::stop_token()) {
    for (int thread = 0; thread < portion_.threads; ++thread) {
      workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    }
  }

  /// False if the caller must decode the block itself.
  bool take(std::int64_t index, std::span<std::byte> pixels) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] {
      return is_sequential() ? has_ended_ || ready_.contains(index) : !under_way_.contains(index);
    });
    portion_.blocks.erase(index);
    const auto block = ready_.extract(index);
    lock.unlock();
    if (block) {
      std::ranges::copy(block.mapped().bytes, pixels.begin());
    }
    return !block.empty();
  }

  /// A sequential source goes on from where the head start has left it.
  std::unique_ptr<formats::BlockReader> reader_from(std::int64_t index) {
    std::unique_lock lock(mutex_);
    std::unique_ptr<formats::BlockReader> reader = std::move(resting_reader_);
    const bool is_usable = reader && index > last_started_;
    lock.unlock();
    if (!is_usable) {
      reader.reset();
      return source_.reader();
    }
    return reader;
  }

 private:
  /// A pass that has no room beside a head start abandons it, so neither waits for the other.
  static constexpr memory::Bytes no_limit{std::numeric_limits<std::int64_t>::max(),
                                          std::numeric_limits<std::int64_t>::max()};

  bool is_sequential() const { return source_.header().layout.sequential; }

  void abandon() {
    workers_.clear();
    resting_reader_.reset();
    ready_.clear();
    slabs_.reset();
    grant_.reset();
  }

  void work(const std::stop_token& stop) {
    std::unique_ptr<formats::BlockReader> reader;
    std::optional<std::int64_t> index;
    try {
      const memory::Lease lease =
          grant_->lease(memory::Pool::host, source_.header().layout.worker_bytes, "readers");
      reader = source_.reader();
      while ((index = claim(stop))) {
        decode(*reader, *index);
      }
    } catch (...) {
      reader.reset();
    }
    const std::scoped_lock lock(mutex_);
    under_way_.erase(index.value_or(-1));
    resting_reader_ = is_sequential() ? std::move(reader) : nullptr;
    has_ended_ = true;
    changed_.notify_all();
  }

  std::optional<std::int64_t> claim(const std::stop_token& stop) {
    const std::scoped_lock lock(mutex_);
    if (has_ended_ || portion_.blocks.empty() || stop.stop_requested() ||
        start_.until.stop_requested()) {
      return std::nullopt;
    }
    last_started_ = *portion_.blocks.begin();
    under_way_.insert(portion_.blocks.extract(last_started_));
    return last_started_;
  }

  void decode(formats::BlockReader& reader, std::int64_t index) {
    Slabs::Room block = slabs_->cut();
    const trace::Scope scope(start_.recorder, {trace::Lane::read, portion_.name, index});
    reader.read(index, block.bytes);
    start_.tally.early_read_s += scope.seconds() / portion_.threads;

    const std::scoped_lock lock(mutex_);
    ready_.emplace(index, std::move(block));
    under_way_.erase(index);
    changed_.notify_all();
  }

  const formats::BlockSource& source_;
  const HeadStart& start_;
  Portion portion_;  ///< Its blocks are those that nobody has begun.
  memory::Ledger ledger_{start_.recorder};
  std::optional<memory::Grant> grant_;
  std::optional<Slabs> slabs_{std::in_place, *grant_, std::ssize(portion_.blocks),
                              source_.header().block_bytes()};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<std::int64_t> under_way_;
  std::map<std::int64_t, Slabs::Room> ready_;
  std::int64_t last_started_ = -1;
  bool has_ended_ = false;
  std::unique_ptr<formats::BlockReader> resting_reader_;
  std::vector<std::jthread> workers_;
  std::stop_callback<std::function<void()>> abandoning_{start_.abandon.get_token(),
                                                        [this] { abandon(); }};
};

class EarlyReader final : public formats::BlockReader {
 public:
  explicit EarlyReader(EarlyBlocks& early) : early_(early) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    if (early_.take(index, pixels)) {
      return;
    }
    if (!reader_) {
      reader_ = early_.reader_from(index);
    }
    reader_->read(index, pixels);
  }

 private:
  EarlyBlocks& early_;
  std::unique_ptr<formats::BlockReader> reader_;
};

class EarlySource final : public formats::BlockSource {
 public:
  EarlySource(std::unique_ptr<formats::BlockSource> source, const HeadStart& start, Portion portion)
      : source_(std::move(source)), early_(*source_, start, std::move(portion)) {}

  const formats::Header& header() const override { return source_->header(); }
  std::unique_ptr<formats::BlockReader> reader() const override {
    return std::make_unique<EarlyReader>(early_);
  }
  std::unique_ptr<formats::BlockSource> open_mask() const override { return source_->open_mask(); }

 private:
  std::unique_ptr<formats::BlockSource> source_;
  mutable EarlyBlocks early_;
};

}  // namespace

void give_head_start(const HeadStart& start, const job::Job& job,
                     const plan::Description& description,
                     std::vector<std::unique_ptr<formats::BlockSource>>& inputs) {
  const std::vector<plan::Pass> measuring =
      plan::measuring_passes(description.graph, description.writes);
  const plan::Pass first = measuring.empty()
                               ? plan::passes_by_size(description.graph, description.writes).front()
                               : measuring.front();
  std::map<plan::StoreId, Rect> needed = plan::infer_bounds(first, Rect::of(first.size())).stores;
  std::erase_if(needed, [&](const auto& store) {
    const auto& [id, pixels] = store;
    return id >= inputs.size() || pixels.empty() || !inputs[id]->header().layout.is_compressed ||
           inputs[id]->header().layout.is_spooled;
  });
  for (const auto& [id, pixels] : needed) {
    const auto sharers = static_cast<int>(needed.size());
    Portion portion = portion_of(inputs[id]->header(), pixels, start.bytes / sharers,
                                 std::max(start.threads / sharers, 1));
    portion.name = job.inputs[id].path.string();
    if (portion.threads > 0) {
      inputs[id] = std::make_unique<EarlySource>(std::move(inputs[id]), start, std::move(portion));
    }
  }
}

}  // namespace millrace::run
