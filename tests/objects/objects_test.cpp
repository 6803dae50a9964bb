#include <algorithm>
#include <map>
#include <random>
#include <vector>

#include "objects/external_sorter.hpp"
#include "objects/functions.hpp"
#include "objects/paged_array.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pictures.hpp"
#include "tests/support/scratch_folder.hpp"

namespace millrace::test {
namespace {

using namespace objects;

struct Numbered {
  std::uint64_t number = 0;

  std::uint64_t key() const { return number; }
};

/// A random volume of a few values, to which functions are applied in tiles of any size.
class RandomVolume : public ScratchFolder {
 public:
  static constexpr Size size{131, 23};

  void draw(std::int64_t depth, int values, double share) {
    std::mt19937 random(depth);
    samples_.resize(depth * size.area());
    std::ranges::generate(samples_, [&] {
      return static_cast<std::uint8_t>(
          std::bernoulli_distribution(share)(random) ? 1 + random() % values : 0);
    });
  }

  template <typename Result>
  std::vector<Result> apply(const VolumeFunction& function, Size tile) {
    const Volume volume{{size, tile}, std::ssize(samples_) / size.area()};
    const auto view_of = [&](auto& all, std::int64_t index) {
      auto* slice = reinterpret_cast<std::byte*>(&all[volume.slice_of(index) * size.area()]);
      return PixelView::tight(slice, Rect::of(size), sizeof all[0]).subview(volume.rect_of(index));
    };
    TileSummaries summaries{volume, std::make_shared<BlobSpool>(path())};
    for (std::int64_t index = 0; index < volume.tile_count(); ++index) {
      const Bytes summary = function.summarise(view_of(samples_, index));
      summaries.blobs.push_back(summaries.spool->add(std::span(summary)));
    }
    const Workspace workspace{path(), 64 * mib, 64 * mib,
                              3,      {},       [](std::int64_t) { return nullptr; }};
    const std::unique_ptr<VolumeResult> result = function.conclude(summaries, workspace);
    std::vector<Result> pixels(samples_.size());
    for (std::int64_t index = 0; index < volume.tile_count(); ++index) {
      result->fill(index, view_of(pixels, index));
    }
    return pixels;
  }

  template <typename Result>
  void check_any_tiles(const SharedFunction& function, std::initializer_list<Size> tiles) {
    const std::vector<Result> whole = apply<Result>(*function, size);
    CHECK(std::ranges::min(whole) < std::ranges::max(whole));
    for (const Size tile : tiles) {
      CAPTURE(tile.width, tile.height);
      const bool is_same = apply<Result>(*function, tile) == whole;
      CHECK(is_same);
    }
  }

 private:
  std::vector<std::uint8_t> samples_;
};

}  // namespace

TEST_CASE_METHOD(ScratchFolder, "a paged array keeps the records that leave its memory") {
  constexpr std::int64_t count = 30'011;
  PagedArray<std::int64_t> array(count, 0, path());
  std::vector<std::int64_t> expected(count);
  std::mt19937 random(1);
  for (std::int64_t step = 1; step < 5000; ++step) {
    const auto index = static_cast<std::int64_t>(random() % count);
    array.set(index, expected[index] = step);
  }
  std::vector<std::int64_t> read(count);
  for (std::int64_t index = 0; index < count; ++index) {
    read[index] = array.get(index);
  }
  CHECK(read == expected);
}

TEST_CASE_METHOD(ScratchFolder, "a sorter merges more batches than it can read at once") {
  ExternalSorter<Numbered> sorter(path());
  std::vector<std::uint64_t> expected;
  std::mt19937 random(2);
  for (int nth = 0; nth < 300; ++nth) {
    std::vector<Numbered> batch(nth % 100 == 1 ? 5000 : nth % 7);
    std::ranges::generate(batch, [&] { return Numbered{expected.emplace_back(random() % 9000)}; });
    sorter.add(batch);
  }
  std::ranges::sort(expected);
  for (int walk = 0; walk < 2; ++walk) {
    std::vector<std::uint64_t> sorted;
    for (auto cursor = sorter.sorted({}); !cursor.at_end(); cursor.advance()) {
      sorted.push_back(cursor->number);
    }
    CHECK(sorted == expected);
  }
}

TEST_CASE_METHOD(RandomVolume, "components do not depend on the tiles") {
  const std::int64_t depth = GENERATE(1, 4);
  const int connectivity = GENERATE(1, 2, 3);
  CAPTURE(depth, connectivity);
  const std::initializer_list<Size> tiles{{7, 5}, {64, 1}, {1, 23}};
  draw(depth, 1, depth > 1 ? 0.15 : 0.45);
  check_any_tiles<std::uint32_t>(label_function(connectivity, 2), tiles);
  draw(depth, 5, 0.85);
  check_any_tiles<std::uint8_t>(sieve_function(SampleType::uint8, connectivity, 5), tiles);
  check_any_tiles<std::uint8_t>(fill_holes_function(SampleType::uint8), tiles);
}

TEST_CASE_METHOD(RandomVolume, "distances and basins do not depend on the tiles") {
  draw(GENERATE(1, 5), 1, GENERATE(0.6, 0.995));
  check_any_tiles<float>(distance_function({0.5, 2, 3}), {{64, 5}, {128, 1}});
  check_any_tiles<std::uint32_t>(split_objects_function(3), {{7, 5}, {64, 1}});
}

TEST_CASE_METHOD(RandomVolume, "more objects than the labels can number are an error") {
  draw(1, 1, 0.3);
  const std::int64_t count = std::ranges::max(apply<std::uint32_t>(*label_function(1, 1), size));
  CHECK_NOTHROW(apply<std::uint32_t>(*label_function(1, 1, count), size));
  CHECK(error_from(ErrorKind::job,
                   [&] { apply<std::uint32_t>(*label_function(1, 1, count - 1), size); }) ==
        fmt::format(
            "there are {} objects, but uint32 labels end at {}; raise min_area, or crop the image",
            count, count - 1));
}

}  // namespace millrace::test
