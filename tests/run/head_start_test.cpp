#include "run/head_start.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "core/error.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {
namespace {

constexpr Size ruled_block{64, 8};
constexpr std::int64_t ruled_blocks = 20;

/// Each block is full of its own number. It logs every decode, and block `damaged` fails.
class RuledSource final : public formats::BlockSource {
 public:
  RuledSource(bool sequential, std::int64_t damaged) : damaged_(damaged) {
    header_.info.size = {ruled_block.width, ruled_blocks * ruled_block.height};
    header_.layout = {{header_.info.size, ruled_block}, sequential};
    header_.layout.is_compressed = true;
  }

  const formats::Header& header() const override { return header_; }
  std::unique_ptr<formats::BlockReader> reader() const override {
    const std::scoped_lock lock(mutex_);
    ++readers_;
    return std::make_unique<Reader>(*this);
  }

  /// Sorted, once there are at least so many.
  std::vector<std::int64_t> decodes(std::size_t awaited) const {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return decodes_.size() >= awaited; });
    std::ranges::sort(decodes_);
    return decodes_;
  }
  int readers() const { return readers_; }

 private:
  struct Reader final : formats::BlockReader {
    explicit Reader(const RuledSource& owner) : source(owner) {}

    void read(std::int64_t index, std::span<std::byte> pixels) override {
      const std::scoped_lock lock(source.mutex_);
      source.decodes_.push_back(index);
      source.changed_.notify_all();
      if (index == source.damaged_) {
        fail(ErrorKind::file, "damaged");
      }
      std::ranges::fill(pixels, static_cast<std::byte>(index));
    }

    const RuledSource& source;
  };

  formats::Header header_;
  std::int64_t damaged_;
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  mutable std::vector<std::int64_t> decodes_;
  mutable int readers_ = 0;
};

/// A head start with room for six blocks, for a job that needs those from the third on.
struct EarlyRun {
  explicit EarlyRun(bool sequential, std::int64_t damaged = -1) {
    auto made = std::make_unique<RuledSource>(sequential, damaged);
    source = made.get();
    inputs.push_back(std::move(made));

    plan::Description description;
    const Size size = source->header().info.size;
    const plan::NodeId read = plan::add_node(description.graph, {"in", size, 1, {}, graph::Read{}});
    const Size rest{size.width, size.height - 2 * ruled_block.height};
    description.writes = {
        {plan::add_shift(description.graph, read, rest, {0, 2 * ruled_block.height}), 1}};
    job::Job job;
    job.inputs.resize(1);
    run::give_head_start(start, job, description, inputs);
    reader = inputs.front()->reader();
  }

  bool reads_rightly(std::int64_t index) const {
    std::vector<std::byte> pixels(ruled_block.area());
    reader->read(index, pixels);
    return std::ranges::count(pixels, static_cast<std::byte>(index)) == ruled_block.area();
  }

  memory::Governor governor;
  run::Tally tally;
  run::HeadStart start{6 * ruled_block.area(), 3, governor, tally};
  const RuledSource* source = nullptr;
  std::vector<std::unique_ptr<formats::BlockSource>> inputs;
  std::unique_ptr<formats::BlockReader> reader;
};

}  // namespace

TEST_CASE("a head start decodes the first blocks that are needed, and nobody does so again") {
  const bool sequential = GENERATE(false, true);
  EarlyRun early(sequential);
  CHECK(early.source->decodes(6) == std::vector<std::int64_t>{2, 3, 4, 5, 6, 7});
  CHECK(early.governor.granted().host == early.start.bytes);

  for (std::int64_t index = 2; index < ruled_blocks; ++index) {
    CHECK(early.reads_rightly(index));
  }
  CHECK(early.source->decodes(0).size() == ruled_blocks - 2);
  if (sequential) {
    CHECK(early.source->readers() == 1);
  }
  early.reader.reset();
  early.inputs.clear();
  CHECK(early.governor.granted().host == 0);
}

TEST_CASE("a block of a head start can be read twice") {
  EarlyRun early(GENERATE(false, true));
  early.source->decodes(6);
  CHECK(early.reads_rightly(3));
  early.reader = early.inputs.front()->reader();
  CHECK(early.reads_rightly(3));
  CHECK(early.reads_rightly(4));
}

TEST_CASE("an abandoned head start holds nothing, and loses no block") {
  EarlyRun early(GENERATE(false, true));
  early.source->decodes(2);
  early.start.abandon.request_stop();
  CHECK(early.governor.granted().host == 0);
  CHECK(early.reads_rightly(2));
  CHECK(early.reads_rightly(9));
}

TEST_CASE("damage that a head start meets is reported by the reader that gets there") {
  const EarlyRun early(GENERATE(false, true), 4);
  early.source->decodes(3);
  CHECK(early.reads_rightly(2));
  CHECK(early.reads_rightly(3));
  CHECK_THROWS_WITH(early.reads_rightly(4), "damaged");
}

}  // namespace millrace::test
