#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include "core/error.hpp"
#include "stages/builtin.hpp"
#include "stages/maps/polygons.hpp"
#include "stages/objects/volumes.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// Paints features in their order, so that the last one wins where they overlap.
class ZonePainter {
 public:
  ZonePainter(const std::vector<geo::Feature>& features, Size size) {
    for (const geo::Feature& feature : features) {
      PolygonRasteriser polygons(feature.rings, size);
      const Rect bounds = polygons.bounds();
      if (bounds.empty()) {
        continue;
      }
      for (std::int64_t strip = bounds.y / strip_px; strip * strip_px < bounds.bottom(); ++strip) {
        zones_by_strip_[strip].push_back(zones_.size());
      }
      held_bytes_ += polygons.held_bytes() + std::int64_t{sizeof(Zone)};
      zones_.push_back({feature.number, std::move(polygons)});
    }
  }

  bool empty() const { return zones_.empty(); }
  std::int64_t held_bytes() const { return held_bytes_; }

  void fill(const Rect& rect, std::span<double> values) const {
    for (auto entry = zones_by_strip_.lower_bound(rect.y / strip_px);
         entry != zones_by_strip_.end() && entry->first * strip_px < rect.bottom(); ++entry) {
      const Rect strip =
          intersection(rect, {rect.x, entry->first * strip_px, rect.width, strip_px});
      for (const std::size_t index : entry->second) {
        paint(zones_[index], intersection(strip, zones_[index].polygons.bounds()), rect, values);
      }
    }
  }

 private:
  static constexpr std::int64_t strip_px = 64;

  struct Zone {
    double number = 0;
    PolygonRasteriser polygons;
  };

  static void paint(const Zone& zone, const Rect& part, const Rect& rect,
                    std::span<double> values) {
    std::vector<double> windings(part.area());
    if (!windings.empty()) {
      zone.polygons.fill(part, windings);
    }
    auto winding = windings.begin();
    for (std::int64_t y = part.y; y < part.bottom(); ++y) {
      for (double& value :
           values.subspan((y - rect.y) * rect.width + part.x - rect.x, part.width)) {
        value = *winding++ > 0 ? zone.number : value;
      }
    }
  }

  std::vector<Zone> zones_;
  std::map<std::int64_t, std::vector<std::size_t>> zones_by_strip_;
  std::int64_t held_bytes_ = 0;
};

Image build_rasterize(Context& context) {
  const Image& model = context.input();
  const Arguments& arguments = context.arguments();
  const File& file = arguments.file("polygons");
  const Size size = model.info.size;
  const std::vector<geo::Feature> features =
      geo::read_features(file.name, file.sandbox, model.info.metadata.georeferencing, size,
                         arguments.has("attribute") ? arguments.text("attribute") : "");
  const auto zones = std::make_shared<const ZonePainter>(features, size);
  if (zones->empty()) {
    fail(ErrorKind::job, "the polygons of {} cover no pixel of the image", file.name);
  }
  constexpr double most_in_float32 = 1 << 24;
  if (std::ranges::max(features, {}, &geo::Feature::number).number > most_in_float32) {
    context.prefer_float64();
  }
  const NodeId table = context.add_table(
      size,
      {.fill = [zones](const Rect& rect, std::span<double> values) { zones->fill(rect, values); },
       .held_bytes = zones->held_bytes()});
  const NodeId labels = context.add(
      {{table, [](const Rect& rect) { return rect; }}},
      {.file = "rasterize", .function = "copy_zones", .type = NodeType{SampleType::uint32, false}});
  return new_quantity(model, labels, SampleType::uint32, ImageKind::labels);
}

}  // namespace

Definition rasterize_stage() {
  return {.name = "rasterize",
          .summary =
              "Labels each pixel of the image's grid with the feature that holds its centre, or 0",
          .parameters = {{.name = "polygons",
                          .kind = Kind::file,
                          .help = "A vector file that GDAL reads, in any CRS",
                          .required = true,
                          .is_opened_by_name = true},
                         {.name = "attribute",
                          .kind = Kind::text,
                          .help = "The field that has each feature's label; if not given, the "
                                  "features are numbered from 1"}},
          .result = "uint32",
          .same_as = "`gdal_rasterize`",
          .examples = {"field.geojson"},
          .build = build_rasterize};
}

}  // namespace millrace::stages
