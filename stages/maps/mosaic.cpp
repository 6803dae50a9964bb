#include <algorithm>
#include <cmath>
#include <deque>
#include <memory>
#include <utility>

#include "core/error.hpp"
#include "graph/stored_values.hpp"
#include "stages/bands/across.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"
#include "stages/maps/lattice.hpp"
#include "stages/maps/patches.hpp"
#include "stages/maps/target_grid.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// An entry of `images`, with a single image as a collection of one.
struct MosaicSource {
  Image image;
  Collection files;
};

std::vector<MosaicSource> mosaic_sources(const Context& context) {
  const auto source_of = [](const std::string& name, const Image& image) {
    const Georeferencing& ground = image.info.metadata.georeferencing;
    Collection one{{{name, image.info.size, ground.transform}}, {{}}};
    one.crs_list.front().set_crs(ground);
    return MosaicSource{image, image.info.collection ? *image.info.collection : one};
  };
  if (!context.arguments().has("images")) {
    return {source_of("the image", context.input())};
  }
  const std::vector<std::string>& names = context.arguments().texts("images");
  require_same_bands(context, names);
  std::vector<MosaicSource> sources;
  sources.reserve(names.size());
  for (const std::string& name : names) {
    sources.push_back(source_of('"' + name + '"', context.image(name)));
  }
  return sources;
}

/// The corners of the cells of `grid`, row by row. `size` is that of the first image.
std::vector<Point> corners_of_grid(const Arguments& arguments, Size size, std::size_t images) {
  const std::vector<double>& shape = arguments.numbers("grid");
  if (shape.size() != 2) {
    fail(ErrorKind::job, "grid is two numbers: columns and rows");
  }
  if (shape[0] * shape[1] != static_cast<double>(images)) {
    fail(ErrorKind::job, "the grid has {} cells, but there are {} images", shape[0] * shape[1],
         images);
  }
  const std::vector<double> step =
      arguments.has("step")
          ? arguments.numbers("step")
          : std::vector{static_cast<double>(size.width), static_cast<double>(size.height)};
  std::vector<Point> corners;
  corners.reserve(images);
  for (std::size_t index = 0; index < images; ++index) {
    const auto cell = static_cast<double>(index);
    corners.push_back({std::fmod(cell, shape[0]) * step[0], std::floor(cell / shape[0]) * step[1]});
  }
  return corners;
}

/// A stage is far less precise than a pixel, so positions are rounded and nothing is resampled.
std::vector<Point> corners_by_stage(const std::vector<Collection::Member*>& members) {
  std::vector<Point> corners;
  for (const Collection::Member* member : members) {
    if (!member->stage_position_px) {
      fail(ErrorKind::job,
           "{} has no stage position, and {} no transform; give grid: [columns, rows], or first "
           "warp a file that has control points",
           member->name, members.front()->name);
    }
    corners.push_back(
        {std::round(member->stage_position_px->x), std::round(member->stage_position_px->y)});
  }
  return corners;
}

/// Puts files that have no place on a map onto one whose unit is the pixel, by `grid` or by their
/// stage positions. Returns false if they are on a real map.
bool place_in_pixels(const Arguments& arguments, std::vector<MosaicSource>& sources) {
  if (arguments.has("step") && !arguments.has("grid")) {
    fail(ErrorKind::job, "step is the distance between the cells of grid, so give that too");
  }
  std::vector<Collection::Member*> members;
  for (MosaicSource& source : sources) {
    std::ranges::transform(source.files.members, std::back_inserter(members),
                           [](Collection::Member& member) { return &member; });
  }
  if (!arguments.has("grid") && members.front()->transform) {
    if (const auto lost =
            std::ranges::find(members, std::optional<Affine>(), &Collection::Member::transform);
        lost != members.end()) {
      fail(ErrorKind::job, "{} has no transform, so it has no place among the others",
           (*lost)->name);
    }
    return false;
  }
  const std::vector<Point> corners =
      arguments.has("grid") ? corners_of_grid(arguments, members.front()->size, members.size())
                            : corners_by_stage(members);
  for (std::size_t index = 0; index < members.size(); ++index) {
    members[index]->transform = Affine{{corners[index].x, -corners[index].y}, {1, 0}, {0, -1}};
    members[index]->crs = 0;
  }
  for (MosaicSource& source : sources) {
    source.files.crs_list.assign(1, {});
  }
  return true;
}

class MosaicBuilder {
 public:
  explicit MosaicBuilder(Context& context)
      : context_(context),
        overlap_(context.arguments().text("overlap")),
        sources_(mosaic_sources(context)),
        is_in_pixels_(place_in_pixels(context.arguments(), sources_)),
        filter_(sampling_filter(context, sources_.front().image.info.kind)),
        map_(target_crs(context)) {
    const Collection& first = sources_.front().files;
    map_ = map_.has_crs() ? map_ : first.crs_list[first.members.front().crs];
    for (MosaicSource& source : sources_) {
      placements_.emplace_back(std::move(source.files), map_);
    }
    grid_ = target_grid(context, map_, [&] { return whole_grid(); });
  }

  Image build() {
    std::vector<ImageLayer> layers;
    for (std::size_t index = 0; index < sources_.size(); ++index) {
      std::ranges::move(add_layers(sources_[index].image, placements_[index]),
                        std::back_inserter(layers));
    }
    if (layers.empty()) {
      refuse_missed_image(grid_.extent(), whole_grid().extent(), map_);
    }
    Image result = add_joined_layers(std::move(layers));
    Metadata& metadata = result.info.metadata;
    metadata.georeferencing =
        is_in_pixels_
            ? Georeferencing{}
            : placed_on(context_, map_, grid_, sources_.front().image.info.metadata.georeferencing);
    if (const Metadata& first = sources_.front().image.info.metadata; is_in_pixels_) {
      ImageInfo scaled{
          .metadata = {.pixel_size = first.pixel_size, .resolution = first.resolution}};
      const auto [west, south, east, north] = grid_.extent();
      scaled.size = {side_of_grid(east - west), side_of_grid(north - south)};
      scaled = resized(scaled, grid_.size);
      metadata.pixel_size = scaled.metadata.pixel_size;
      metadata.resolution = scaled.metadata.resolution;
    }
    metadata.ome.geometry_changed = true;
    metadata.forget_statistics();
    return result;
  }

 private:
  /// Covers all files at the finest resolution.
  geo::MapGrid whole_grid() const {
    geo::Extent all = placements_.front().extent();
    Point pixel{INFINITY, INFINITY};
    for (const Placement& placement : placements_) {
      const Point finest = placement.finest_pixel();
      pixel = {std::min(pixel.x, finest.x), std::min(pixel.y, finest.y)};
      all = all.joined(placement.extent());
    }
    if (!std::isfinite(pixel.x + all.east - all.west)) {
      fail(ErrorKind::job, "the images have no place in that CRS");
    }
    return {{side_of_grid((all.east - all.west) / pixel.x),
             side_of_grid((all.north - all.south) / pixel.y)},
            {{all.west, all.north}, {pixel.x, 0}, {0, -pixel.y}}};
  }

  /// The files' places, if they lie on the result's own grid, and none is a turn of the globe away.
  std::optional<std::vector<Rect>> places_in_result(const Placement& placement) const {
    const Georeferencing* crs = placement.common_crs();
    if (crs == nullptr || !has_same_crs(*crs, map_)) {
      return std::nullopt;
    }
    const geo::Extent both = grid_.extent().joined(placement.extent());
    return map_.is_geographic() && both.east - both.west > 360.5
               ? std::nullopt
               : placement.places_on(grid_.transform);
  }

  std::vector<ImageLayer> add_layers(const Image& image, const Placement& placement) {
    const std::optional<std::vector<Rect>> in_result = places_in_result(placement);
    const Affine own_grid = placement.members().front().transform.value();
    if (!image.info.collection) {
      ImageLayer layer{image};
      if (overlap_ == "feather") {
        layer.weights = add_feather_weights(context_, image.info.size);
      }
      return add_warped(layer, *placement.common_crs(), own_grid,
                        in_result ? SamplingFilter{"nearest", filter_.tolerance_px} : filter_);
    }
    // Unless the order of joining does not matter, the files of several sources must stay apart.
    const bool can_join =
        sources_.size() == 1 || only_overlays(overlap_) || overlap_ == "min" || overlap_ == "max";
    if (in_result) {
      AlignedLayers aligned = add_aligned_layers(context_, image, grid_.size, *in_result, overlap_);
      return can_join ? joined(image, std::move(aligned)) : std::move(aligned.layers);
    }
    std::optional<std::vector<Rect>> places =
        placement.common_crs() != nullptr ? placement.places_on(own_grid) : std::nullopt;
    Rect whole;
    for (const Rect& place : places.value_or(std::vector<Rect>())) {
      whole = bounding(whole, place);
    }
    if (!places || !can_join || std::max(whole.width, whole.height) > max_side_px ||
        whole.area() > max_area_px) {
      return add_resampled_layers(context_, image, placement, grid_, filter_,
                                  overlap_ == "feather");
    }
    // Files of one grid are joined first, so that the filter reads across their borders.
    std::ranges::transform(*places, places->begin(),
                           [&](const Rect& place) { return place.moved(-whole.x, -whole.y); });
    const Affine transform =
        own_grid.after({.origin = {static_cast<double>(whole.x), static_cast<double>(whole.y)}});
    return add_warped(
        joined(image, add_aligned_layers(context_, image, whole.size(), *places, overlap_)).front(),
        *placement.common_crs(), transform, filter_);
  }

  std::vector<ImageLayer> add_warped(const ImageLayer& layer, Georeferencing ground,
                                     const Affine& transform, const SamplingFilter& filter) {
    ground.transform = transform;
    const Size size = layer.image.info.size;
    const std::shared_ptr<const Lattice> lattice =
        lattice_for({std::make_shared<geo::Reprojection>(ground, size, map_), grid_}, size, filter);
    if (!lattice->covers_any()) {
      return {};
    }
    return {add_sampled_layer(context_, layer, lattice, filter)};
  }

  /// Returns the layers as one, or none. Where the files leave no gap, it needs no mask.
  std::vector<ImageLayer> joined(const Image& files, AlignedLayers aligned) {
    if (aligned.layers.empty()) {
      return {};
    }
    Image image = add_joined_layers(std::move(aligned.layers));
    if (aligned.is_complete) {
      image.may_be_missing = files.may_be_missing;
      image.info.masked = false;
      image.info.nodata = files.info.nodata;
    }
    return {{image}};
  }

  Image add_joined_layers(std::vector<ImageLayer> layers) {
    const Metadata& first = layers.front().image.info.metadata;
    const bool is_alike = std::ranges::all_of(layers, [&](const ImageLayer& layer) {
      return has_same_scaling(first, layer.image.info.metadata);
    });
    std::vector<Image> images;
    std::vector<NodeId> weights;
    for (const ImageLayer& layer : layers) {
      const Image paired = paired_by_name(context_, layer.image, layers.front().image.info);
      images.push_back(is_alike ? paired : physical_values(context_, paired));
      if (layer.weights) {
        weights.push_back(*layer.weights);
      }
    }
    return images.size() == 1 ? images.front()
                              : add_reduced(context_, std::move(images),
                                            overlap_ == "feather" ? "mean" : overlap_, weights);
  }

  Context& context_;
  std::string overlap_;
  std::vector<MosaicSource> sources_;
  bool is_in_pixels_;
  SamplingFilter filter_;
  Georeferencing map_;
  std::deque<Placement> placements_;
  geo::MapGrid grid_;
};

}  // namespace

Definition mosaic_stage() {
  std::vector<Parameter> parameters{
      {.name = "images",
       .kind = Kind::images,
       .help = "The `each` inputs and images that are joined; the stage's input if not given"},
      {.name = "overlap",
       .kind = Kind::choice,
       .help = "What is taken of the valid samples where images overlap; feather is a mean that "
               "fades towards each image's sides",
       .fallback = std::string("last"),
       .choices = {"last", "first", "mean", "min", "max", "median", "feather"}}};
  std::ranges::move(target_grid_parameters(), std::back_inserter(parameters));
  parameters.insert(
      parameters.end(),
      {sampling_filter_parameter(),
       tolerance_parameter(),
       {.name = "grid",
        .kind = Kind::integers,
        .help =
            "Columns and rows, which the images fill row by row, in place of their georeferencing",
        .minimum = 1,
        .maximum = max_side_px},
       {.name = "step",
        .kind = Kind::numbers,
        .help = "The pixels from one column of grid to the next, and from one row; the first "
                "image's size if not given",
        .minimum = 0,
        .maximum = max_side_px,
        .count = 2}});
  return {
      .name = "mosaic",
      .summary = "Joins images by their places, on a grid that covers all at the finest resolution",
      .parameters = parameters,
      .same_as = "`gdalbuildvrt`, or `gdalwarp` of several files",
      .examples = {"{images: [input, input], grid: [2, 1]}",
                   "{images: [grey, grey], grid: [1, 2], step: [0, 7.5], overlap: feather}"},
      .build = [](Context& context) { return MosaicBuilder(context).build(); }};
}

}  // namespace millrace::stages
