#include "plan/outputs.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "core/image_info.hpp"
#include "graph/stored_values.hpp"
#include "job/job.hpp"
#include "plan/inputs.hpp"
#include "plan/work.hpp"

namespace millrace::plan {
namespace {

/// Drops from `stored`, which has the output's type, the metadata that the output's keys make
/// false, and the ICC profile if its `metadata` key does not keep that. `formats::keep_only` drops
/// the rest.
void keep_metadata(const job::Output& output, ImageInfo& stored) {
  Metadata& metadata = stored.metadata;
  if (output.type || output.nodata.given || output.format.compression == Compression::jpeg) {
    metadata.forget_statistics();
  }
  if (stored.type != SampleType::uint8 && stored.type != SampleType::uint16) {
    metadata.palette.clear();
  }
  if (!output.metadata.icc) {
    stored.icc_profile = {};
  }
}

void check_range(const job::Output& output, const ImageInfo& result, const SampleTraits& to) {
  const SampleTraits& from = traits(result.type);
  const bool narrows = to.lowest > from.lowest || to.highest < from.highest;
  if (narrows && !from.is_float && !to.is_float && !output.clip) {
    fail(ErrorKind::job, "{}: type {} cannot hold every value of the {} result; {}", output.place,
         to.name, from.name,
         result.kind == ImageKind::labels
             ? fmt::format("if no label is over {}, set clip: true", to.highest)
             : fmt::format("add the stage 'rescale: {}', or set clip: true", to.name));
  }
}

/// The sample next to `value` on the side of `end`, or `value` if there is none.
double next_sample(SampleType type, double value, double end) {
  if (type == SampleType::float32) {
    return std::nextafter(static_cast<float>(value), static_cast<float>(end));
  }
  if (type == SampleType::float64) {
    return std::nextafter(value, end);
  }
  return value == end ? value : value + std::copysign(1.0, end - value);
}

/// Returns the header of the output's file. Throws ErrorKind::job if values would be lost.
ImageInfo stored_info(const job::Output& output, const ImageInfo& result,
                      bool inputs_declare_nodata) {
  ImageInfo stored = result;
  stored.type = output.type.value_or(result.type);
  check_range(output, result, traits(stored.type));
  keep_metadata(output, stored);
  if (output.nodata.given) {
    stored.nodata = output.nodata.value;
  }
  if (stored.nodata && !can_hold(stored.type, *stored.nodata)) {
    if (output.nodata.given || inputs_declare_nodata) {
      fail(ErrorKind::job,
           "{}: type {} cannot hold the nodata value {}; give the output a nodata number that it "
           "can hold",
           output.place, traits(stored.type).name, *stored.nodata);
    }
    stored.nodata.reset();
  }
  return stored;
}

/// `moved` is the read whose samples the result merely moves, or null.
Packing packing_for(const ImageInfo& stored, const ImageInfo& result, const graph::Read* moved) {
  const SampleTraits& sample = traits(stored.type);
  Packing packing{.type = stored.type,
                  .missing = sample.is_float ? NAN : 0,
                  .alpha_band = stored.alpha ? stored.alpha->band : -1};
  if (stored.nodata) {
    packing.missing = *stored.nodata;
    packing.reserved = !std::isnan(packing.missing);
  } else if (result.nodata && can_hold(stored.type, *result.nodata)) {
    packing.missing = *result.nodata;
  }

  if (packing.reserved) {
    const double stored_value =
        stored.type == SampleType::float32 ? static_cast<float>(packing.missing) : packing.missing;
    const double down = next_sample(stored.type, stored_value, sample.lowest);
    const double up = next_sample(stored.type, stored_value, sample.highest);
    packing.below = down == stored_value ? up : down;
    packing.above = up == stored_value ? down : up;
  }

  if (moved != nullptr && moved->type == stored.type) {
    const bool reads_nodata = moved->nodata && !std::isnan(*moved->nodata);
    packing.verbatim = reads_nodata ? *moved->nodata == packing.missing : !packing.reserved;
  }
  return packing;
}

bool is_number(std::optional<double> nodata) {
  return nodata && !std::isnan(*nodata);
}

/// Adds a node in which every value that would be stored as the nodata value is missing.
NodeId add_declared_nodata(Graph& graph, NodeId node, const Packing& packing) {
  const int bands = graph[node].bands;
  graph::Call call{"levels", "declare_nodata", rounding_arguments(packing, NAN), 6};
  call.arguments.emplace(call.arguments.begin(), bands);
  return add_node(graph, {"nodata", graph[node].size, bands, {{node}}, std::move(call)});
}

/// Whether a pass that computes from this read treats other samples as missing than the first
/// revision did.
bool has_corrected_nodata(const graph::Node& node) {
  const auto* read = std::get_if<graph::Read>(&node.operation);
  return read != nullptr && is_number(read->nodata) &&
         (read->alpha_band >= 0 || read->nodata_margin > 0);
}

graph::Image with_palette_colours(Graph& graph, const graph::Image& indexed) {
  const graph::Arguments no_arguments;
  const graph::NamedImages no_images;
  graph::Precision precision;
  graph::Context context(graph, "palette", "", no_arguments, &indexed, no_images, precision);
  return graph::add_palette_colours(context, indexed);
}

/// Handles an output's `nodata` when nothing upstream says which samples are missing. The value
/// then names a fill that is already in the image, so samples that equal it keep it.
void keep_declared_fill(Graph& graph, Write& write, Result& values) {
  const graph::Read* read = moved_read(graph, write.node);
  write.packing.verbatim =
      read != nullptr && read->type == write.packing.type && !traits(read->type).is_float;
  values.values = add_declared_nodata(graph, values.values, write.packing);
  write.node = write.packing.verbatim ? write.node : values.values;
}

/// Converts a measurement to display values, for a format that cannot say how to show it. Inverts
/// min-is-white, and stretches samples of few bits where the format would not keep their values
/// anyway.
graph::Image with_display_values(Graph& graph, const formats::WriteAbilities& format,
                                 graph::Image image) {
  ImageInfo& info = image.info;
  const bool inverts = info.metadata.is_min_white && !format.holds_min_white;
  const bool stretches = (inverts || !format.keeps_values) && !traits(info.type).is_float &&
                         info.kind != ImageKind::picture && info.metadata.palette.empty() &&
                         info.white < default_white(info.type);
  if (!inverts && !stretches) {
    return image;
  }
  const double white = stretches ? default_white(info.type) : info.white;
  const graph::Call call{"palette",
                         "show_values",
                         {info.bands, info.alpha ? info.alpha->band : -1, static_cast<int>(inverts),
                          info.white, white / info.white},
                         2};
  image =
      image.computed_by(add_node(graph, {"display", info.size, info.bands, {{image.node}}, call}));
  info.white = white;
  info.metadata.is_min_white = info.metadata.is_min_white && !inverts;
  info.revision = Revision::second;
  return image;
}

/// Makes masked pixels clear, for a format that holds alpha but no mask. An image with alpha of its
/// own needs no change, since missing samples are stored as 0.
NodeId replace_mask_by_alpha(Graph& graph, NodeId node, const formats::WriteAbilities& format,
                             ImageInfo& stored) {
  stored.revision = Revision::second;
  const int colours = stored.colour == Colour::rgb ? 3 : 1;
  if (!stored.alpha && format.holds_alpha && stored.bands == colours) {
    const graph::Call call{"masks", "mask_as_alpha", {colours, stored.white}, 2};
    node = add_node(graph, {"mask", stored.size, colours + 1, {{node}}, call});
    stored.alpha = Alpha{stored.bands++};
    stored.metadata.bands.clear();
  }
  stored.masked = !stored.alpha;
  return node;
}

/// Converts the palette, polarity or extra band that the output's format cannot hold as it is.
graph::Image converted_for_format(Graph& graph, const formats::WriteAbilities& format,
                                  bool is_lossy, graph::Image result) {
  if (!result.info.metadata.palette.empty() &&
      (is_lossy || (result.info.masked && !format.holds_mask))) {
    result = with_palette_colours(graph, result);
  }
  formats::WriteAbilities as_compressed = format;
  as_compressed.keeps_values = format.keeps_values && !is_lossy;
  result = with_display_values(graph, as_compressed, std::move(result));
  // A format without masks has no place for an extra band other than alpha.
  if (result.had_alpha_mask && !format.holds_mask && !result.info.alpha &&
      result.info.bands == (result.info.colour == Colour::rgb ? 4 : 2)) {
    result.info.alpha = Alpha{result.info.bands - 1};
  }
  return result;
}

}  // namespace

std::vector<graph::Argument> rounding_arguments(const Packing& packing, double missing) {
  const SampleTraits& sample = traits(packing.type);
  return {static_cast<int>(!sample.is_float),
          static_cast<int>(packing.type == SampleType::float32),
          sample.lowest,
          sample.highest,
          missing,
          static_cast<int>(packing.reserved),
          packing.missing,
          packing.below,
          packing.above,
          packing.alpha_band};
}

Packing packing_of(const ImageInfo& image) {
  ImageInfo stored = image;
  if (stored.nodata && !can_hold(stored.type, *stored.nodata)) {
    stored.nodata.reset();
  }
  return packing_for(stored, image, nullptr);
}

void add_output(Description& description, const job::Job& job,
                const formats::WriteAbilities& format, graph::Image result,
                bool inputs_declare_nodata) {
  Graph& graph = description.graph;
  const job::Output& output = job.outputs.at(description.outputs.size());
  if (output.intensity) {
    fail(ErrorKind::job, "{}: intensity is only for a .csv or a .geojson", output.place);
  }
  // JPEG compression changes values, so it keeps neither a palette's indices nor a nodata value.
  const bool is_lossy = output.format.compression == Compression::jpeg;
  result = converted_for_format(graph, format, is_lossy, std::move(result));
  ImageInfo stored = stored_info(output, result.info, inputs_declare_nodata);
  stored.metadata.keeps_previews = graph[result.node].is<graph::Read>() && !output.type;
  if (const graph::StackAxes& axes = graph[result.node].axes;
      (axes.t && !axes.t->first) || (axes.z && !axes.z->first)) {
    // No single plane of the input has the time and the stage position of the result.
    std::ranges::for_each(stored.metadata.bands, [](BandMetadata& band) { band.plane.clear(); });
  }
  if (output.type) {
    stored.white = default_white(stored.type);  // The values are wanted as they are.
  }

  // An output keeps a mask where it has no nodata value to stand in for it, and where it is only a
  // copy of the masked input.
  const std::optional<MovedUnderMask> moved = output.nodata.value || !format.holds_mask
                                                  ? std::nullopt
                                                  : move_under_mask(graph, result.node);
  const bool follows_mask = result.info.masked || !description.masks.empty();
  stored.masked = moved || (follows_mask && result.may_be_missing && !stored.nodata);
  NodeId node = moved ? moved->samples : result.node;
  if (stored.masked && !format.holds_mask) {
    node = replace_mask_by_alpha(graph, node, format, stored);
  }

  Write write{node, job.inputs.size() + description.outputs.size(),
              packing_for(stored, result.info, moved_read(graph, node))};
  Result values{result.node, moved ? std::optional(moved->mask) : std::nullopt,
                result.may_be_missing};
  // Where floats become integers, the nodata value is what stands in for their NaN.
  const bool knows_missing =
      result.may_be_missing &&
      knows_missing_samples(graph, result.node, !traits(stored.type).is_float);
  if (write.packing.reserved && output.nodata.given && !knows_missing) {
    keep_declared_fill(graph, write, values);
    stored.revision = Revision::second;
  }
  if (is_lossy && stored.nodata) {
    stored.nodata.reset();
    stored.masked = true;
    stored.revision = Revision::second;
  }
  if (!write.packing.verbatim && ((write.packing.reserved && stored.alpha) ||
                                  std::ranges::any_of(graph, has_corrected_nodata))) {
    stored.revision = Revision::second;
  }

  description.revision = std::max(description.revision, stored.revision);
  description.writes.push_back(write);
  description.results.push_back(values);
  description.outputs.push_back(std::move(stored));
}

}  // namespace millrace::plan
