#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "core/error.hpp"
#include "geo/outlines.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// Finds the pixels whose centres lie inside polygons, a rectangle at a time.
class PolygonRasteriser {
 public:
  PolygonRasteriser(const std::vector<geo::Ring>& rings, Size size)
      : size_(size), sides_by_strip_(divide_up(size.height, strip_px)) {
    for (const geo::Ring& ring : rings) {
      for (std::size_t index = 0; index < ring.size(); ++index) {
        add_side(ring[index], ring[(index + 1) % ring.size()]);
      }
    }
  }

  /// The least rectangle that holds all pixels inside.
  Rect bounds() const { return {left_, top_, right_ - left_, bottom_ - top_}; }
  std::int64_t held_bytes() const { return held_bytes_; }

  /// Sets each of `values`, which start as zeros, to the winding number of its pixel.
  void fill(const Rect& rect, std::span<double> values) const {
    for (std::int64_t strip = rect.y / strip_px; strip * strip_px < rect.bottom(); ++strip) {
      const std::int64_t top = std::max(rect.y, strip * strip_px);
      const std::int64_t bottom = std::min(rect.bottom(), (strip + 1) * strip_px);
      for (const Side& side : sides_by_strip_[strip]) {
        for (std::int64_t y = std::max(top, side.top); y < std::min(bottom, side.bottom); ++y) {
          if (const std::int64_t x = std::max(column_after(side, y), rect.x); x < rect.right()) {
            values[(y - rect.y) * rect.width + (x - rect.x)] += side.winding;
          }
        }
      }
    }
    for (std::int64_t row = 0; row < rect.height; ++row) {
      const std::span<double> steps = values.subspan(row * rect.width, rect.width);
      std::partial_sum(steps.begin(), steps.end(), steps.begin());
    }
  }

 private:
  static constexpr std::int64_t strip_px = 512;

  /// A side of a polygon, and the rows whose centres it crosses.
  struct Side {
    Point upper;
    double slope = 0;
    std::int64_t top = 0;
    std::int64_t bottom = 0;
    double winding = 0;
  };

  /// The first pixel along an axis whose centre is at or after a position.
  static std::int64_t pixel_after(double position, std::int64_t side_px) {
    return static_cast<std::int64_t>(
        std::clamp(std::ceil(position - 0.5), 0.0, static_cast<double>(side_px)));
  }

  std::int64_t column_after(const Side& side, std::int64_t y) const {
    const double down = static_cast<double>(y) + 0.5 - side.upper.y;
    return pixel_after(side.upper.x + side.slope * down, size_.width);
  }

  void add_side(Point from, Point to) {
    const Point upper = from.y < to.y ? from : to;
    const Side side{upper, (to.x - from.x) / (to.y - from.y), pixel_after(upper.y, size_.height),
                    pixel_after(std::max(from.y, to.y), size_.height), from.y < to.y ? -1.0 : 1.0};
    if (side.top == side.bottom) {
      return;
    }
    for (std::int64_t strip = side.top / strip_px; strip * strip_px < side.bottom; ++strip) {
      sides_by_strip_[strip].push_back(side);
      held_bytes_ += sizeof(Side);
    }
    for (const std::int64_t y : {side.top, side.bottom - 1}) {
      left_ = std::min(left_, column_after(side, y));
      right_ = std::max(right_, column_after(side, y));
    }
    top_ = std::min(top_, side.top);
    bottom_ = std::max(bottom_, side.bottom);
  }

  Size size_;
  std::vector<std::vector<Side>> sides_by_strip_;
  std::int64_t held_bytes_ = 0;
  std::int64_t left_ = max_side_px;
  std::int64_t top_ = max_side_px;
  std::int64_t right_ = 0;
  std::int64_t bottom_ = 0;
};

Image build_clip(Context& context) {
  Image image = context.input();
  const File& file = context.arguments().file("polygons");
  const Size size = image.info.size;
  const auto polygons = std::make_shared<const PolygonRasteriser>(
      geo::read_outlines(file.name, file.sandbox, image.info.metadata.georeferencing, size), size);
  if (polygons->bounds().empty()) {
    fail(ErrorKind::job, "the polygons of {} cover no pixel of the image", file.name);
  }
  const NodeId windings = context.add_table(
      size, {.fill = [polygons](const Rect& rect,
                                std::span<double> values) { polygons->fill(rect, values); },
             .held_bytes = polygons->held_bytes()});
  image.node = context.add({{image.node}, {windings, [](const Rect& rect) { return rect; }}},
                           {.file = "clip",
                            .function = "keep_inside",
                            .arguments = {image.info.bands},
                            .only_moves = true,
                            .marks_missing = true});
  record_missing_pixels(context, image);
  image.info.metadata.forget_statistics();
  if (context.arguments().flag("crop")) {
    image.node = context.add_crop(image.node, polygons->bounds());
    image.info = cropped(image.info, polygons->bounds());
  }
  return image;
}

}  // namespace

Definition clip_stage() {
  return {.name = "clip",
          .summary = "Makes every pixel missing whose centre lies outside some polygons",
          .parameters = {{.name = "polygons",
                          .kind = Kind::file,
                          .help = "A vector file that GDAL reads, in any CRS",
                          .required = true,
                          .is_opened_by_name = true},
                         {.name = "crop",
                          .kind = Kind::boolean,
                          .help = "Whether to cut the image down to the polygons as well",
                          .fallback = false}},
          .same_as = "`gdalwarp -cutline`",
          .examples = {"field.geojson", "{polygons: field.geojson, crop: true}"},
          .build = build_clip};
}

}  // namespace millrace::stages
