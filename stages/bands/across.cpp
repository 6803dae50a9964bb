#include "stages/bands/across.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/bands/image_list.hpp"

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

/// Adds each band's sum of the valid samples, and then their count or their total weight.
NodeId add_sums_across(Context& context, const ImageList& list, std::span<const NodeId> weights) {
  const ImageInfo& info = list.common.info;
  std::optional<NodeId> sums;
  for (std::size_t index = 0; index < list.images.size(); ++index) {
    NodeId term = context.add(info.size, 2 * info.bands, {{list.images[index].node}},
                              {"reduce", "start_sums_across", {info.bands}, 2});
    if (!weights.empty()) {
      term = context.add({{term}, {weights[index]}}, {"reduce", "weigh_sums", {info.bands}, 2});
    }
    sums = sums ? context.add({{*sums}, {term}}, {"reduce", "add_across", {info.bands}, 1}) : term;
  }
  return sums.value();
}

/// Adds the choice, between one image after another, that `op` makes: min, max, first or last.
NodeId add_choice_across(Context& context, const ImageList& list, const std::string& op) {
  const Call call{.file = "reduce",
                  .function = op == "min" || op == "max" ? "extreme_across" : "valid_across",
                  .arguments = {list.common.info.bands, int{op == "min" || op == "first"}},
                  .cost = 4,
                  .only_moves = true};
  NodeId chosen = list.images.front().node;
  for (const Image& image : std::span(list.images).subspan(1)) {
    chosen = context.add({{chosen}, {image.node}}, call);
  }
  return chosen;
}

Image add_count_across(Context& context, const ImageList& list, const Image& described) {
  const ImageInfo& info = described.info;
  const NodeId sums = add_sums_across(context, list, {});
  Image result = described.computed_by(context.add(info.size, info.bands, {{sums}},
                                                   {.file = "reduce",
                                                    .function = "count_across",
                                                    .arguments = {info.bands},
                                                    .type = NodeType{SampleType::uint16, false}}));
  result.may_be_missing = false;
  result.info = {.size = info.size,
                 .bands = info.bands,
                 .type = SampleType::uint16,
                 .white = default_white(SampleType::uint16),
                 .metadata = result.info.metadata,
                 .kind = ImageKind::measurement,
                 .revision = info.revision};
  result.info.metadata.forget_quantities();
  result.info.metadata.palette.clear();
  return result;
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
Image describe_reduced(Context& context, const ImageList& list, const std::string& op) {
  const bool has_labels = list.common.info.kind == ImageKind::labels;
  const bool selects =
      op == "min" || op == "max" || op == "first" || op == "last" || (op == "median" && has_labels);
  Image result = selects ? list.common.selected_by(0) : list.common.filtered_by(0);
  if (has_labels) {
    context.mark_revised();
  }
  bool scales_agree = true;
  for (std::size_t index = 1; index < list.images.size(); ++index) {
    const ImageInfo& info = list.images[index].info;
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

}  // namespace

void require_same_bands(const Context& context, const std::vector<std::string>& names) {
  const int first = context.image(names.front()).info.bands;
  for (const std::string& name : names) {
    if (const int bands = context.image(name).info.bands; bands != first) {
      fail(ErrorKind::job, R"("{}" has {} bands, but "{}" has {}; pick the same ones with `bands`)",
           names.front(), first, name, bands);
    }
  }
}

Image add_reduced(Context& context, std::vector<Image> images, const std::string& op,
                  std::span<const NodeId> weights) {
  ImageList list = image_list_of(std::move(images));
  Image result = describe_reduced(context, list, op);
  for (Image& image : list.images) {
    image = clear_to_nodata(context, image);
  }
  if (op == "count") {
    return add_count_across(context, list, result);
  }
  if (op == "median") {
    result.node = add_median_across(context, list);
  } else if (op == "mean") {
    result.node = context.add(result.info.size, result.info.bands,
                              {{add_sums_across(context, list, weights)}},
                              {"reduce", "mean_across", {result.info.bands}, 4});
  } else {
    result.node = add_choice_across(context, list, op);
  }
  if (result.info.alpha) {
    result.node = add_nodata_to_clear(context, result);
  } else if (!result.may_be_missing && std::ranges::all_of(list.images, &Image::may_be_missing)) {
    result.info.nodata = list.common.info.nodata;
    allow_missing_samples(result);
  }
  return result;
}

}  // namespace millrace::stages
