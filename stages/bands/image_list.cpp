#include "stages/bands/image_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "stage/same_grid.hpp"

namespace millrace::stages {
namespace {

using namespace stage;

bool holds_all_of(const SampleTraits& wide, const SampleTraits& narrow) {
  if (wide.is_float) {
    return wide.type == narrow.type || wide.bytes > narrow.bytes;
  }
  return wide.lowest <= narrow.lowest && wide.highest >= narrow.highest;
}

SampleType widest_type(const std::vector<const Image*>& images) {
  // The types are in order of size, and the last holds all.
  for (const SampleTraits& wide : sample_types()) {
    const auto fits = [&](const Image* image) {
      return holds_all_of(wide, traits(image->info.type));
    };
    if (std::ranges::all_of(images, fits)) {
      return wide.type;
    }
  }
  return SampleType::float64;
}

}  // namespace

ImageList listed_images(const Context& context) {
  const std::vector<std::string>& names = context.arguments().texts("images");
  ImageList list{.common = context.image(names.front())};
  list.images.reserve(names.size());
  Image& common = list.common;
  SameGrid grid;
  for (const std::string& name : names) {
    const Image& image = context.image(name);
    grid.add(name, image.info);
    list.images.push_back(&image);
    common.info.white = std::max(common.info.white, image.info.white);
    common.may_be_missing = common.may_be_missing || image.may_be_missing;
    common.whole_numbers = common.whole_numbers && image.whole_numbers;
  }
  grid.complete(common.info.metadata);
  common.info.type = widest_type(list.images);
  common.whole_numbers = common.whole_numbers && !traits(common.info.type).is_float;
  common.scale_is_chosen = std::ranges::all_of(list.images, [](const Image* image) {
    return image->scale_is_chosen || !image->info.metadata.is_scaled();
  });
  return list;
}

void choose_nodata(Context& context, const ImageList& list, ImageInfo& result) {
  const auto declaring = std::ranges::find_if(
      list.images, [](const Image* image) { return image->info.nodata.has_value(); });
  if (declaring == list.images.end()) {
    return;
  }
  const double nodata = *(*declaring)->info.nodata;
  result.nodata = nodata;
  const auto agrees = [&](const Image* image) { return image->info.nodata == nodata; };
  if (std::isnan(nodata) || std::ranges::all_of(list.images, agrees)) {
    return;
  }
  result.metadata.forget_statistics();
  if (traits(result.type).is_float) {
    result.nodata = NAN;
    return;
  }
  context.warn(fmt::format(
      "the images differ in their nodata value, so the result's is {0}, and a valid {0} is written "
      "one step off it; give the output a `nodata` that no image uses if that matters",
      nodata));
}

// By halves, so that the planner can cut a long list into kernels of few arguments.
NodeId add_joined(Context& context, std::span<const Image* const> images) {
  if (images.size() == 1) {
    return images.front()->node;
  }
  const NodeId first = add_joined(context, images.first(images.size() / 2));
  const NodeId second = add_joined(context, images.subspan(images.size() / 2));
  const int first_bands = context.node(first).bands;
  const int second_bands = context.node(second).bands;
  return context.add(images.front()->info.size, first_bands + second_bands, {{first}, {second}},
                     {.file = "stack",
                      .function = "join_bands",
                      .arguments = {first_bands, second_bands},
                      .only_moves = true});
}

}  // namespace millrace::stages
