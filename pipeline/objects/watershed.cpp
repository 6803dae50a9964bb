// A watershed floods one object at a time. The runs of the mask are sorted by object, each object
// is flooded in its bounding box, and the runs of the basins are sorted back into tiles.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "objects/basins.hpp"
#include "objects/components.hpp"
#include "objects/external_sorter.hpp"
#include "objects/functions.hpp"

namespace millrace::objects {
namespace {

/// A run of the mask that lies in one tile, in the volume's coordinates.
struct ObjectRun {
  std::int64_t object = 0;
  std::int32_t z = 0;
  std::int32_t y = 0;
  std::int32_t begin = 0;
  std::int32_t end = 0;
  std::int64_t later_px = 0;  ///< The tile's pixels in the mask, from this run on.

  auto key() const { return std::tuple(object, z, y, begin); }
};

/// A run of a basin, in its tile's coordinates.
struct BasinRun {
  std::int64_t tile = 0;
  std::uint32_t basin = 0;
  std::uint16_t y = 0;
  std::uint16_t begin = 0;
  std::int64_t end = 0;

  std::int64_t key() const { return tile; }
};

struct Peak {
  std::int64_t pixel = 0;
  std::int64_t basin = 0;

  std::int64_t key() const { return pixel; }
};

/// A summary of a relief ends with one of these for each pixel in the mask.
struct ReliefSample {
  double height = 0;
  double marker = 0;
};

/// The bounding box of an object, with a margin of background where the volume has room for one.
struct ObjectBox {
  Rect rect;
  std::int64_t front = INT64_MAX;
  std::int64_t back = 0;
  std::int64_t object_px = 0;
  std::int64_t runs = 0;

  void add(const ObjectRun& run, const Volume& volume) {
    const Rect pixels{run.begin, run.y, run.end - run.begin, 1};
    rect = bounding(rect, intersection(pixels.grown(1, 1), Rect::of(volume.grid.image)));
    front = std::min<std::int64_t>(front, std::max(run.z - 1, 0));
    back = std::max(back, std::min<std::int64_t>(run.z + 2, volume.depth));
    object_px += pixels.width;
    ++runs;
  }

  std::int64_t depth() const { return back - front; }
  std::int64_t index_of(const ObjectRun& run) const {
    return ((run.z - front) * rect.height + run.y - rect.y) * rect.width + run.begin - rect.x;
  }
  std::int64_t needed_bytes() const {
    // No memory is this large, and the sum must not overflow.
    const std::int64_t box_px = std::min(rect.area() * depth(), std::int64_t{1} << 54);
    return box_px * Basins::bytes_per_box_px + object_px * Basins::bytes_per_object_px +
           std::max({rect.width, rect.height, depth()}) * Basins::bytes_per_line_px +
           2 * runs * std::int64_t{sizeof(ObjectRun)};
  }
};

class BasinTiles final : public VolumeResult {
 public:
  BasinTiles(TileSummaries runs, std::optional<std::int64_t> count)
      : runs_(std::move(runs)), count_(count) {}

  void fill(std::int64_t tile, const PixelView& pixels) const override {
    for (std::int64_t y = 0; y < pixels.rect.height; ++y) {
      std::ranges::fill(pixels.samples<std::uint32_t>(y), 0);
    }
    for (const BasinRun& run : runs_.blobs[tile].read_all<BasinRun>()) {
      const auto row = pixels.samples<std::uint32_t>(run.y).begin();
      std::fill(row + run.begin, row + run.end, run.basin);
    }
  }

  std::optional<std::int64_t> object_count() const override { return count_; }

 private:
  TileSummaries runs_;
  std::optional<std::int64_t> count_;
};

/// The host step of one volume. Without a `min_distance_px`, the summaries have a relief.
class Flooding {
 public:
  Flooding(TileSummaries summaries, std::optional<std::int64_t> min_distance_px,
           const Workspace& workspace)
      : summaries_(std::move(summaries)),
        volume_(summaries_.volume),
        min_distance_px_(min_distance_px),
        workspace_(workspace) {}

  std::unique_ptr<VolumeResult> run() {
    sort_runs_by_object();
    // The large objects go first, so that one which does not fit is an error before the work.
    const auto [small, large] = needs_by_size();
    flood_objects(large, small.thread_bytes);
    flood_objects(small, 0);
    return gather_tiles();
  }

 private:
  using ObjectCursor = ExternalSorter<ObjectRun>::Cursor;

  /// What one thread has found, and has yet to give to the sorters.
  struct Batches {
    static constexpr std::int64_t bytes = 2 * ExternalSorter<BasinRun>::batch_bytes;

    std::vector<BasinRun> runs;
    std::vector<Peak> peaks;
  };

  void sort_runs_by_object() {
    Components components(summaries_, 1, workspace_,
                          {.thread_bytes = ExternalSorter<ObjectRun>::batch_bytes});
    components.for_each_tile([&](std::int64_t tile, const TileRuns& runs,
                                 std::span<const std::int64_t> ids) {
      const Rect rect = volume_.rect_of(tile);
      const auto narrow = [](std::int64_t value) { return static_cast<std::int32_t>(value); };
      std::int64_t later_px = 0;
      std::ranges::for_each(runs.pieces, [&](const Piece& piece) { later_px += piece.area_px; });
      std::vector<ObjectRun> batch;
      for (std::int64_t y = 0; y < rect.height; ++y) {
        for (const Run& run : runs.row(y)) {
          object_runs_.add_to(batch,
                              {ids[run.piece], narrow(volume_.slice_of(tile)), narrow(rect.y + y),
                               narrow(rect.x + run.begin), narrow(rect.x + run.end), later_px});
          later_px -= run.end - run.begin;
        }
      }
      object_runs_.add(batch);
    });
  }

  /// Passes the cursor's next object. `runs` gets its runs, unless it needs over `most_bytes`.
  ObjectBox take_object(ObjectCursor& cursor, std::int64_t most_bytes,
                        std::vector<ObjectRun>& runs) const {
    fail_if_cancelled(workspace_.stop);
    ObjectBox box;
    runs.clear();
    for (const std::int64_t object = cursor->object; !cursor.at_end() && cursor->object == object;
         cursor.advance()) {
      box.add(*cursor, volume_);
      if (box.needed_bytes() <= most_bytes) {
        runs.push_back(*cursor);
      }
    }
    return box;
  }

  /// What the small and the large objects need, without their threads' batches. All threads can
  /// flood a small object at once.
  std::pair<MemoryNeed, MemoryNeed> needs_by_size() {
    const Reservation reservation = workspace_.reserve({.shared_bytes = sorter_bytes});
    const std::int64_t share_bytes =
        (workspace_.preferred_bytes - sorter_bytes) / workspace_.threads - Batches::bytes;
    MemoryNeed small{.tasks = 0, .shared_bytes = sorter_bytes};
    MemoryNeed large = small;
    std::vector<ObjectRun> no_runs;
    for (ObjectCursor cursor = object_runs_.sorted(workspace_.stop); !cursor.at_end();) {
      const ObjectBox box = take_object(cursor, 0, no_runs);
      MemoryNeed& need = box.needed_bytes() <= std::max(share_bytes, mib) ? small : large;
      ++need.tasks;
      if (box.needed_bytes() > need.thread_bytes) {
        need.thread_bytes = box.needed_bytes();
        need.user = fmt::format("the object of {} pixels in the box {}x{}+{}+{}", box.object_px,
                                box.rect.width, box.rect.height, box.rect.x, box.rect.y);
      }
    }
    return {small, large};
  }

  /// Floods the objects that need more than `over_bytes`, and no more than `need` allows.
  void flood_objects(MemoryNeed need, std::int64_t over_bytes) {
    if (need.tasks == 0) {
      return;
    }
    const std::int64_t most_bytes = need.thread_bytes;
    need.thread_bytes += Batches::bytes;
    const Reservation reservation = workspace_.reserve(need);
    ObjectCursor cursor = object_runs_.sorted(workspace_.stop);
    std::mutex mutex;
    workspace_.on_each_thread(reservation, [&](const std::stop_token& stop) {
      Batches batches;
      std::vector<ObjectRun> runs;
      for (std::unique_lock lock(mutex); !cursor.at_end(); lock.lock()) {
        const ObjectBox box = take_object(cursor, most_bytes, runs);
        lock.unlock();
        if (box.needed_bytes() > over_bytes && box.needed_bytes() <= most_bytes) {
          flood_object(box, runs, batches, stop);
        }
      }
      basin_runs_.add(batches.runs);
      peaks_.add(batches.peaks);
    });
  }

  std::int64_t tile_of(const ObjectRun& run) const {
    const Size block = volume_.grid.block;
    return volume_.tile_at(run.z, run.y / block.height, run.begin / block.width);
  }

  void flood_object(const ObjectBox& box, std::span<const ObjectRun> runs, Batches& batches,
                    const std::stop_token& stop) {
    Basins basins(box.rect.size(), box.depth(), stop);
    std::vector<ReliefSample> samples;
    for (const ObjectRun& run : runs) {
      samples.assign(run.end - run.begin, {});
      if (!min_distance_px_) {
        const SpooledBlob& blob = summaries_.blobs[tile_of(run)];
        SpooledBlob{blob.file, blob.offset + blob.bytes}.read(-run.later_px, std::span(samples));
      }
      std::int64_t pixel = box.index_of(run);
      for (const ReliefSample& sample : samples) {
        basins.add(pixel++, sample.height, static_cast<std::uint32_t>(sample.marker));
      }
    }
    if (min_distance_px_) {
      mark_peaks(box, basins, batches.peaks);
    }
    basins.flood();

    for (const ObjectRun& run : runs) {
      const std::int64_t tile = tile_of(run);
      const Rect rect = volume_.rect_of(tile);
      const std::int64_t left = run.begin - rect.x;
      for_each_run(basins.labels().subspan(box.index_of(run), run.end - run.begin),
                   [&](std::int64_t begin, std::int64_t end, double basin) {
                     basin_runs_.add_to(batches.runs,
                                        {tile, static_cast<std::uint32_t>(basin),
                                         static_cast<std::uint16_t>(run.y - rect.y),
                                         static_cast<std::uint16_t>(left + begin), left + end});
                   });
    }
  }

  /// The numbers of the basins depend on the threads' timing, until gather_tiles() replaces them.
  void mark_peaks(const ObjectBox& box, Basins& basins, std::vector<Peak>& batch) {
    const Rect& rect = box.rect;
    for (const std::int64_t pixel : basins.find_distance_peaks(min_distance_px_.value())) {
      if (basins.labels()[pixel] != 0) {
        continue;
      }
      const std::int64_t basin = ++peak_count_;
      if (basin > max_label) {
        fail(ErrorKind::job,
             "there are more objects than the {} that uint32 labels allow; crop the image",
             max_label);
      }
      basins.mark(pixel, static_cast<std::uint32_t>(basin));
      peaks_.add_to(batch, {volume_.index_of(box.front + pixel / rect.area(),
                                             rect.y + pixel / rect.width % rect.height,
                                             rect.x + pixel % rect.width),
                            basin});
    }
  }

  std::unique_ptr<VolumeResult> gather_tiles() {
    using Labels = PagedArray<std::uint32_t>;
    const std::int64_t count = peak_count_;
    const Reservation reservation = workspace_.reserve(
        {.shared_bytes = sorter_bytes + Labels::least_bytes(count + 1) +
                         volume_.grid.block.area() * std::int64_t{sizeof(BasinRun)},
         .cache_bytes = count * std::int64_t{sizeof(std::uint32_t)}});
    Labels labels(count + 1, reservation.cache_bytes, workspace_.folder);
    std::uint32_t label = 0;
    for (auto peak = peaks_.sorted(workspace_.stop); !peak.at_end(); peak.advance()) {
      labels.set(peak->basin, ++label);
    }

    TileSummaries tiles{volume_, summaries_.spool, std::vector<SpooledBlob>(volume_.tile_count())};
    std::vector<BasinRun> runs;
    runs.reserve(volume_.grid.block.area());
    for (auto run = basin_runs_.sorted(workspace_.stop); !run.at_end(); runs.clear()) {
      fail_if_cancelled(workspace_.stop);
      const std::int64_t tile = run->tile;
      for (; !run.at_end() && run->tile == tile; run.advance()) {
        runs.emplace_back(*run).basin = min_distance_px_ ? labels.get(run->basin) : run->basin;
      }
      tiles.blobs[tile] = tiles.spool->add(std::span(runs));
    }
    return std::make_unique<BasinTiles>(std::move(tiles),
                                        min_distance_px_ ? std::optional(count) : std::nullopt);
  }

  TileSummaries summaries_;
  const Volume& volume_;
  std::optional<std::int64_t> min_distance_px_;
  const Workspace& workspace_;
  ExternalSorter<ObjectRun> object_runs_{workspace_.folder};
  ExternalSorter<BasinRun> basin_runs_{workspace_.folder};
  ExternalSorter<Peak> peaks_{workspace_.folder};
  std::atomic<std::int64_t> peak_count_ = 0;
};

class SplitObjects final : public VolumeFunction {
 public:
  explicit SplitObjects(std::int64_t min_distance_px)
      : VolumeFunction({.worker_bytes_per_px = TileRuns::worker_bytes_per_px(Zeros::omitted)}),
        min_distance_px_(min_distance_px) {}

  Bytes summarise(const PixelView& tile) const override {
    return TileRuns::of(tile, SampleType::uint8, Zeros::omitted, 1).pack();
  }

  std::unique_ptr<VolumeResult> conclude(TileSummaries summaries,
                                         const Workspace& workspace) const override {
    return Flooding(std::move(summaries), min_distance_px_, workspace).run();
  }

 private:
  std::int64_t min_distance_px_;
};

class FloodRelief final : public VolumeFunction {
 public:
  explicit FloodRelief(SampleType type)
      : VolumeFunction({.taken_type = type, .worker_bytes_per_px = 3 * sizeof(ReliefSample)}) {}

  Bytes summarise(const PixelView& tile) const override {
    Bytes mask(tile.rect.area());
    std::vector<ReliefSample> samples;
    samples.reserve(mask.size());
    with_sample_type(traits().taken_type, [&]<typename Sample>(Sample) {
      for (std::int64_t y = 0; y < tile.rect.height; ++y) {
        const std::span<const Sample> row = tile.samples<Sample>(y);
        for (std::int64_t x = 0; x < tile.rect.width; ++x) {
          if (const auto height = static_cast<double>(row[2 * x]); !std::isnan(height)) {
            mask[y * tile.rect.width + x] = std::byte{1};
            samples.push_back({height, checked_marker(row[2 * x + 1])});
          }
        }
      }
    });
    const TileRuns runs = TileRuns::of(PixelView::tight(mask.data(), tile.rect, 1),
                                       SampleType::uint8, Zeros::omitted, 1);
    return pack_arrays(runs.pieces, runs.runs, runs.row_starts, samples);
  }

  std::unique_ptr<VolumeResult> conclude(TileSummaries summaries,
                                         const Workspace& workspace) const override {
    return Flooding(std::move(summaries), std::nullopt, workspace).run();
  }

 private:
  static double checked_marker(double marker) {
    if (!can_hold(SampleType::uint32, marker)) {
      fail(ErrorKind::job, "a marker is {}, but must be a whole number from 0 to {}", marker,
           max_label);
    }
    return marker;
  }
};

}  // namespace

SharedFunction split_objects_function(std::int64_t min_distance_px) {
  return std::make_shared<SplitObjects>(min_distance_px);
}

SharedFunction flood_relief_function(SampleType type) {
  return std::make_shared<FloodRelief>(type);
}

}  // namespace millrace::objects
