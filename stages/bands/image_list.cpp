#include "stages/bands/image_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "graph/same_grid.hpp"
#include "stages/maps/layers.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

bool holds_all_of(const SampleTraits& wide, const SampleTraits& narrow) {
  if (wide.is_float) {
    return wide.type == narrow.type || wide.bytes > narrow.bytes;
  }
  return wide.lowest <= narrow.lowest && wide.highest >= narrow.highest;
}

/// The narrowest type that holds the values of all the images.
SampleType widest_type(const std::vector<Image>& images, bool must_be_float = false) {
  // The types are in order of size, and the last holds all.
  for (const SampleTraits& wide : sample_types()) {
    const auto fits = [&](const Image& image) {
      return holds_all_of(wide, traits(image.info.type));
    };
    if ((wide.is_float || !must_be_float) && std::ranges::all_of(images, fits)) {
      return wide.type;
    }
  }
  return SampleType::float64;
}

std::vector<Image> add_files_of(Context& context, const Image& files) {
  const Collection& collection = *files.info.collection;
  for (const Collection::Member& member : collection.members) {
    ImageInfo info{.size = member.size,
                   .metadata = {.georeferencing = collection.crs_list[member.crs]}};
    info.metadata.georeferencing.transform = member.transform;
    if (info.size != files.info.size || !is_on_same_grid(info, files.info)) {
      fail(ErrorKind::job, "{} and {} are on different grids; join them with mosaic",
           collection.members.front().name, member.name);
    }
  }
  const std::vector places(collection.members.size(), Rect::of(files.info.size));
  std::vector<Image> images;
  std::ranges::transform(add_aligned_layers(context, files, files.info.size, places, "all").layers,
                         std::back_inserter(images), &ImageLayer::image);
  return images;
}

}  // namespace

std::vector<Image> listed_images(Context& context) {
  std::vector<Image> images;
  SameGrid grid;
  for (const std::string& name : context.arguments().texts("images")) {
    grid.add(name, context.image(name).info);
    const Image& image = context.image(name);
    std::ranges::move(image.info.collection ? add_files_of(context, image) : std::vector{image},
                      std::back_inserter(images));
  }
  grid.complete(images.front().info.metadata);
  return images;
}

ImageList image_list_of(std::vector<Image> images) {
  Image common = images.front();
  for (const Image& image : images) {
    common.info.white = std::max(common.info.white, image.info.white);
    common.info.masked = common.info.masked || image.info.masked;
    common.may_be_missing = common.may_be_missing || image.may_be_missing;
    if (image.info.kind != common.info.kind) {
      common.info.kind = ImageKind::measurement;
    }
    if (image.info.metadata.palette != common.info.metadata.palette ||
        image.info.type != common.info.type) {
      common.info.metadata.palette.clear();
    }
  }
  common.info.type = widest_type(images);
  common.scale_is_chosen = std::ranges::all_of(images, [](const Image& image) {
    return image.scale_is_chosen || !image.info.metadata.is_scaled();
  });
  return {std::move(images), std::move(common)};
}

void choose_nodata(Context& context, const ImageList& list, Image& result) {
  const auto declaring = std::ranges::find_if(
      list.images, [](const Image& image) { return image.info.nodata.has_value(); });
  if (declaring == list.images.end()) {
    return;
  }
  const double nodata = *declaring->info.nodata;
  ImageInfo& info = result.info;
  info.nodata = nodata;
  const auto agrees = [&](const Image& image) {
    return image.info.nodata == nodata || (!traits(info.type).is_float && !image.info.nodata &&
                                           !can_hold(image.info.type, nodata));
  };
  if (std::isnan(nodata) || std::ranges::all_of(list.images, agrees)) {
    return;
  }
  info.metadata.forget_statistics();
  info.nodata = NAN;
  if (!traits(info.type).is_float) {
    context.mark_revised();
    info.type = widest_type(list.images, true);
    info.metadata.palette.clear();
  }
}

// The list is joined by halves, so that the planner can cut a long one into kernels with few
// arguments.
NodeId add_joined(Context& context, std::span<const Image> images) {
  if (images.size() == 1) {
    return images.front().node;
  }
  const NodeId first = add_joined(context, images.first(images.size() / 2));
  const NodeId second = add_joined(context, images.subspan(images.size() / 2));
  const int first_bands = context.node(first).bands;
  const int second_bands = context.node(second).bands;
  return context.add(images.front().info.size, first_bands + second_bands, {{first}, {second}},
                     {.file = "stack",
                      .function = "join_bands",
                      .arguments = {first_bands, second_bands},
                      .only_moves = true});
}

}  // namespace millrace::stages
