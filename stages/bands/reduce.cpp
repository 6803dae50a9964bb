#include <algorithm>
#include <bit>
#include <utility>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "graph/stored_values.hpp"
#include "stages/bands/image_list.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// A median holds every sample of a pixel in private memory.
constexpr int most_median_samples = max_bands;

NodeId add_median_across(Context& context, const ImageList& list) {
  const ImageInfo& info = list.common.info;
  const int count = static_cast<int>(list.images.size());
  if (count * info.bands > most_median_samples) {
    fail(ErrorKind::job,
         "a median takes at most {} samples for a pixel, not {} images of {} bands; pick fewer "
         "with `bands`",
         most_median_samples, count, info.bands);
  }
  const auto rounds = static_cast<double>(std::bit_width(list.images.size()));
  const NodeId joined = add_joined(context, list.images);
  const NodeId sorted =
      context.add({{joined}}, {"reduce", "sort_across", {info.bands, count}, rounds * rounds * 2});
  const bool takes_lower = info.kind == ImageKind::labels;
  Call middle{"reduce", "middle_across", {info.bands, count, int{takes_lower}}, 6.0 * count};
  if (takes_lower) {
    middle.type = context.type_of(joined);
  }
  return context.add(info.size, info.bands, {{sorted}}, std::move(middle));
}

NodeId add_mean_across(Context& context, const ImageList& list) {
  const ImageInfo& info = list.common.info;
  NodeId sums = context.add(info.size, 2 * info.bands, {{list.images.front().node}},
                            {"reduce", "start_sums_across", {info.bands}, 2});
  for (const Image& image : std::span(list.images).subspan(1)) {
    sums = context.add({{sums}, {image.node}}, {"reduce", "add_across", {info.bands}, 3});
  }
  return context.add(info.size, info.bands, {{sums}}, {"reduce", "mean_across", {info.bands}, 4});
}

NodeId add_extreme_across(Context& context, const ImageList& list, bool is_least) {
  const Call call{.file = "reduce",
                  .function = "extreme_across",
                  .arguments = {list.common.info.bands, static_cast<int>(is_least)},
                  .cost = 4,
                  .only_moves = true};
  NodeId extreme = list.images.front().node;
  for (const Image& image : std::span(list.images).subspan(1)) {
    extreme = context.add({{extreme}, {image.node}}, call);
  }
  return extreme;
}

/// Drops from `result` the band metadata that `other` does not share. Returns whether their scales
/// and offsets agree.
bool keep_shared_bands(Metadata& result, const Metadata& other) {
  bool scales_agree = !result.bands.empty() || !other.is_scaled();
  for (std::size_t index = 0; index < result.bands.size(); ++index) {
    BandMetadata& band = result.bands[index];
    const BandMetadata theirs = other.bands.empty() ? BandMetadata{} : other.bands[index];
    scales_agree = scales_agree && band.scale == theirs.scale && band.offset == theirs.offset;
    if (band.name != theirs.name) {
      band.name.clear();
      band.channel.clear();
    }
    if (band.items != theirs.items) {
      band.items.clear();
    }
  }
  return scales_agree;
}

/// Describes the result, except for its node.
Image describe_reduced(Context& context, const ImageList& list) {
  const std::vector<std::string>& names = context.arguments().texts("images");
  const std::string& op = context.arguments().text("op");
  const bool has_labels = list.common.info.kind == ImageKind::labels;
  const bool selects = op == "min" || op == "max" || (op == "median" && has_labels);
  Image result = selects ? list.common.selected_by(0) : list.common.filtered_by(0);
  if (has_labels) {
    context.mark_revised();
  }
  bool scales_agree = true;
  for (std::size_t index = 1; index < names.size(); ++index) {
    const ImageInfo& info = list.images[index].info;
    if (info.bands != result.info.bands) {
      fail(ErrorKind::job, R"("{}" has {} bands, but "{}" has {}; pick the same ones with `bands`)",
           names.front(), result.info.bands, names[index], info.bands);
    }
    result.info.metadata.keep_shared(info.metadata);
    scales_agree = keep_shared_bands(result.info.metadata, info.metadata) && scales_agree;
    if (!info.icc_profile.empty() && info.icc_profile != list.common.info.icc_profile) {
      result.info.icc_profile = {};
    }
  }
  if (!scales_agree) {
    result.info.metadata.forget_quantities();
  }
  result.may_be_missing = std::ranges::all_of(list.images, &Image::may_be_missing);
  result.info.nodata.reset();
  if (result.may_be_missing) {
    choose_nodata(context, list, result);
  }
  return result;
}

/// Returns the images in physical values, with their bands in the first image's order.
std::vector<Image> comparable_images(Context& context) {
  std::vector<Image> images = listed_images(context);
  for (Image& image : images) {
    image = physical_values(context, paired_by_name(context, image, images.front().info));
  }
  return images;
}

Image build_reduce(Context& context) {
  ImageList list = image_list_of(comparable_images(context));
  Image result = describe_reduced(context, list);
  for (Image& image : list.images) {
    image = clear_to_nodata(context, image);
  }
  const std::string& op = context.arguments().text("op");
  if (op == "median") {
    result.node = add_median_across(context, list);
  } else if (op == "mean") {
    result.node = add_mean_across(context, list);
  } else {
    result.node = add_extreme_across(context, list, op == "min");
  }
  if (result.info.alpha) {
    result.node = add_nodata_to_clear(context, result);
  } else if (!result.may_be_missing && std::ranges::all_of(list.images, &Image::may_be_missing)) {
    result.info.nodata = list.common.info.nodata;
    allow_missing_samples(result);
  }
  return result;
}

}  // namespace

Definition reduce_stage() {
  return {
      .name = "reduce",
      .summary = "Makes one image of several, sample by sample, skipping nodata and clear pixels",
      .parameters = {{.name = "op",
                      .kind = Kind::choice,
                      .help = "What is taken of the valid samples",
                      .fallback = std::string("median"),
                      .choices = {"median", "mean", "min", "max"}},
                     {.name = "images",
                      .kind = Kind::images,
                      .help = "All that are combined; they need one grid and as many bands",
                      .required = true}},
      .result = "the narrowest that holds every image's",
      .same_as = "NumPy's `nanmedian`, `nanmean`, `nanmin` and `nanmax`",
      .examples = {"{op: median, images: [input, input, input]}",
                   "{op: mean, images: [grey, grey]}", "{op: max, images: [grey, grey]}"},
      .build = build_reduce};
}

}  // namespace millrace::stages
