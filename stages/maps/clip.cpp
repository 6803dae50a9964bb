#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/maps/polygons.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_clip(Context& context) {
  Image image = context.input();
  const File& file = context.arguments().file("polygons");
  const Size size = image.info.size;
  std::vector<geo::Ring> rings;
  for (geo::Feature& feature :
       geo::read_features(file.name, file.sandbox, image.info.metadata.georeferencing, size)) {
    std::ranges::move(feature.rings, std::back_inserter(rings));
  }
  const auto polygons = std::make_shared<const PolygonRasteriser>(rings, size);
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
