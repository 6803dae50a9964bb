#include "plan/outputs.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/stored_values.hpp"
#include "plan/masks.hpp"
#include "plan/packing.hpp"

namespace millrace::plan {
namespace {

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

/// Where nothing has said which samples are missing, the output's `nodata` names the fill that is
/// there, so no sample moves off it.
void keep_declared_fill(Graph& graph, Write& write, Result& values) {
  const graph::Read* read = moved_read(graph, write.node);
  write.packing.verbatim =
      read != nullptr && read->type == write.packing.type && !traits(read->type).is_float;
  values.values = add_declared_nodata(graph, values.values, write.packing);
  write.node = write.packing.verbatim ? write.node : values.values;
}

/// For a format that cannot say how a measurement is to be shown: inverts min-is-white, and
/// stretches few bits where the values would not be kept in any case.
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

/// For a format that holds no mask: makes masked pixels clear, if it holds alpha. Missing samples
/// are stored as 0, so that is all that an image with alpha of its own needs.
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

}  // namespace

void add_output(Description& description, const job::Job& job,
                const formats::WriteAbilities& format, graph::Image result,
                bool inputs_declare_nodata) {
  Graph& graph = description.graph;
  const job::Output& output = job.outputs.at(description.outputs.size());
  // JPEG compression changes values, so it keeps neither a palette's indices nor a nodata value.
  const bool is_lossy = output.format.compression == Compression::jpeg;
  if (!result.info.metadata.palette.empty() &&
      (is_lossy || (result.info.masked && !format.holds_mask))) {
    result = with_palette_colours(graph, result);
  }
  formats::WriteAbilities as_compressed = format;
  as_compressed.keeps_values = format.keeps_values && !is_lossy;
  result = with_display_values(graph, as_compressed, std::move(result));
  // Such a format has no place for a further band but alpha.
  if (result.had_alpha_mask && !format.holds_mask && !result.info.alpha &&
      result.info.bands == (result.info.colour == Colour::rgb ? 4 : 2)) {
    result.info.alpha = Alpha{result.info.bands - 1};
  }
  ImageInfo stored = stored_info(output, result.info, inputs_declare_nodata);
  stored.metadata.keeps_previews = graph[result.node].is<graph::Read>() && !output.type;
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
