// The functions that give each component a new value: label, fill_holes and sieve.
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "objects/components.hpp"
#include "objects/functions.hpp"

namespace millrace::objects {
namespace {

class ComponentFunction : public VolumeFunction {
 public:
  ComponentFunction(SampleType type, Zeros zeros, int connectivity)
      : VolumeFunction({.taken_type = type,
                        .worker_bytes_per_px = TileRuns::worker_bytes_per_px(zeros),
                        .can_be_sharded = true}),
        zeros_(zeros),
        connectivity_(connectivity) {}

  Bytes summarise(const PixelView& tile) const final {
    return TileRuns::of(tile, traits().taken_type, zeros_, connectivity_).pack();
  }

 protected:
  int connectivity() const { return connectivity_; }

 private:
  Zeros zeros_;
  int connectivity_;
};

class Label final : public ComponentFunction {
 public:
  Label(int connectivity, std::int64_t min_area_px, std::int64_t most_labels)
      : ComponentFunction(SampleType::uint8, Zeros::omitted, connectivity),
        min_area_px_(min_area_px),
        most_labels_(most_labels) {}

  std::unique_ptr<VolumeResult> conclude(TileSummaries summaries,
                                         const Workspace& workspace) const override {
    Components components(summaries, connectivity(), workspace, {sizeof(std::uint32_t)});
    auto labels = components.make_array<std::uint32_t>();
    std::int64_t count = 0;
    components.for_each_in_raster_order([&](const Component& component) {
      if (component.area_px >= min_area_px_) {
        labels.set(component.id, static_cast<std::uint32_t>(++count));
      }
    });
    if (count > most_labels_) {
      fail(ErrorKind::job,
           "there are {} objects, but uint32 labels end at {}; raise min_area, or crop the image",
           count, most_labels_);
    }
    return components.paint([&](const Component& component) { return labels.get(component.id); },
                            SampleType::uint32, count);
  }

 private:
  std::int64_t min_area_px_;
  std::int64_t most_labels_;
};

class FillHoles final : public ComponentFunction {
 public:
  explicit FillHoles(SampleType type) : ComponentFunction(type, Zeros::kept, 1) {}

  std::unique_ptr<VolumeResult> conclude(TileSummaries summaries,
                                         const Workspace& workspace) const override {
    Components components(summaries, connectivity(), workspace, {sizeof(Gap)});
    auto gaps = components.make_array<Gap>();
    const auto note_neighbour = [&](const Component& zeros, double value, ScanOrder order) {
      if (zeros.value != 0) {
        return;
      }
      // What lies behind a missing pixel is unknown, as it is beyond the image.
      if (const Gap gap = std::isnan(value) ? open_gap : Gap{order, value};
          gap.found < gaps.get(zeros.id).found) {
        gaps.set(zeros.id, gap);
      }
    };
    components.for_each_contact([&](const Component& one, const Component& other, ScanOrder order) {
      note_neighbour(one, other.value, order);
      note_neighbour(other, one.value, order);
    });

    std::mutex mutex;
    components.for_each_tile(
        [&](std::int64_t tile, const TileRuns& runs, std::span<const std::int64_t> ids) {
          for_each_run_on_border(summaries.volume, tile, runs, [&](const Run& run) {
            const std::scoped_lock lock(mutex);
            gaps.set(ids[run.piece], open_gap);
          });
        });
    return components.paint(
        [&](const Component& each) {
          return each.value == 0 ? gaps.get(each.id).fill : each.value;
        },
        traits().taken_type);
  }

 private:
  /// A component of zeros takes the value of the first neighbour that a scan finds. That neighbour
  /// lies around it, and not in it.
  struct Gap {
    ScanOrder found;
    double fill = 0;
  };
  /// A gap that is no hole keeps its zeros, since no neighbour is found earlier than this.
  static constexpr Gap open_gap{{-1, 0}, 0};

  static void for_each_run_on_border(const Volume& volume, std::int64_t tile, const TileRuns& runs,
                                     const std::function<void(const Run&)>& visit) {
    const Rect rect = volume.rect_of(tile);
    const Size image = volume.grid.image;
    const std::int64_t z = volume.slice_of(tile);
    const bool is_face = volume.depth > 1 && (z == 0 || z == volume.depth - 1);
    for (std::int64_t y = rect.y; y < rect.bottom(); ++y) {
      for (const Run& run : runs.row(y - rect.y)) {
        if (is_face || y == 0 || y == image.height - 1 || rect.x + run.begin == 0 ||
            rect.x + run.end == image.width) {
          visit(run);
        }
      }
    }
  }
};

class Sieve final : public ComponentFunction {
 public:
  Sieve(SampleType type, int connectivity, std::int64_t min_area_px)
      : ComponentFunction(type, Zeros::kept, connectivity), min_area_px_(min_area_px) {}

  std::unique_ptr<VolumeResult> conclude(TileSummaries summaries,
                                         const Workspace& workspace) const override {
    Components components(summaries, connectivity(), workspace, {sizeof(Neighbour)});
    auto largest = components.make_array<Neighbour>();
    const auto note_neighbour = [&](const Component& own, const Component& other, ScanOrder order) {
      if (own.area_px >= min_area_px_) {
        return;
      }
      const Neighbour known = largest.get(own.id);
      if (std::pair(-other.area_px, order) < std::pair(-known.area_px, known.found)) {
        largest.set(own.id, {other.id, other.area_px, order});
      }
    };
    components.for_each_contact(
        [&](const Component& first, const Component& second, ScanOrder order) {
          if (!std::isnan(first.value) && !std::isnan(second.value)) {
            note_neighbour(first, second, order);
            note_neighbour(second, first, order);
          }
        });
    return components.paint(
        [&](const Component& component) {
          const Neighbour last = follow_to_end(component.id, largest);
          return last.area_px >= min_area_px_ ? components.component_of(last.id).value
                                              : component.value;
        },
        traits().taken_type);
  }

 private:
  /// The largest neighbour of a small component. Of equal ones, it is the first that a scan finds.
  struct Neighbour {
    std::int64_t id = -1;
    std::int64_t area_px = 0;
    ScanOrder found;
  };

  /// Goes from neighbour to largest neighbour until one is large enough, and returns that, or else
  /// an empty Neighbour. All on the way then point at the result, so no chain is walked twice.
  Neighbour follow_to_end(std::int64_t start, PagedArray<Neighbour>& largest) const {
    const auto is_end = [&](const Neighbour& next) {
      return next.id < 0 || next.area_px >= min_area_px_;
    };
    // The only cycle that the order of neighbours allows is of two that choose each other.
    Neighbour last = largest.get(start);
    for (std::int64_t id = start; !is_end(last);) {
      const Neighbour next = largest.get(last.id);
      const bool is_cycle = next.id == id;
      id = last.id;
      last = is_cycle ? Neighbour{} : next;
    }
    std::int64_t id = start;
    for (Neighbour next = largest.get(id); !is_end(next); next = largest.get(id)) {
      largest.set(std::exchange(id, next.id), last);
    }
    return last;
  }

  std::int64_t min_area_px_;
};

}  // namespace

SharedFunction label_function(int connectivity, std::int64_t min_area_px,
                              std::int64_t most_labels) {
  return std::make_shared<Label>(connectivity, min_area_px, most_labels);
}

SharedFunction fill_holes_function(SampleType type) {
  return std::make_shared<FillHoles>(type);
}

SharedFunction sieve_function(SampleType type, int connectivity, std::int64_t min_area_px) {
  return std::make_shared<Sieve>(type, connectivity, min_area_px);
}

}  // namespace millrace::objects
