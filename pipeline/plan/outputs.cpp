#include "plan/outputs.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plan/masks.hpp"
#include "plan/packing.hpp"
#include "stage/palette.hpp"

namespace millrace::plan {
namespace {

bool is_number(std::optional<double> nodata) {
  return nodata && !std::isnan(*nodata);
}

/// Adds a node in which every value that would be stored as the nodata value is missing.
NodeId add_declared_nodata(Graph& graph, NodeId node, const Packing& packing) {
  const int bands = graph[node].bands;
  stage::Call call{"levels", "declare_nodata", rounding_arguments(packing, NAN), 6};
  call.arguments.emplace(call.arguments.begin(), bands);
  return add_node(graph, {"nodata", graph[node].size, bands, {{node}}, std::move(call)});
}

/// Whether a pass that computes from this read treats other samples as missing than the first
/// revision did.
bool has_corrected_nodata(const stage::Node& node) {
  const auto* read = std::get_if<stage::Read>(&node.operation);
  return read != nullptr && is_number(read->nodata) &&
         (read->alpha_band >= 0 || read->nodata_margin > 0);
}

stage::Image with_palette_colours(Graph& graph, const stage::Image& indexed) {
  const stage::Arguments no_arguments;
  const stage::NamedImages no_images;
  stage::Precision precision;
  stage::Context context(graph, "palette", "", no_arguments, &indexed, no_images, precision);
  return stage::add_palette_colours(context, indexed);
}

/// An output keeps a mask where it has no nodata value to stand in for it, and where it is only a
/// copy of the masked input.
void add_output(Description& description, const job::Output& output, StoreId store,
                const stage::Image& result, bool inputs_declare_nodata) {
  Graph& graph = description.graph;
  ImageInfo stored = stored_info(output, result.info, inputs_declare_nodata);
  const std::optional<MovedUnderMask> moved =
      output.nodata.value ? std::nullopt : move_under_mask(graph, result.node);
  const bool follows_mask = result.info.masked || !description.masks.empty();
  stored.masked = moved || (follows_mask && result.may_be_missing && !stored.nodata);
  stored.metadata.keeps_previews = graph[result.node].is<stage::Read>() && !output.type;
  if (output.type) {
    stored.white = default_white(stored.type);  // The values are wanted as they are.
  }

  const NodeId node = moved ? moved->samples : result.node;
  Write write{node, store, packing_for(stored, result.info, moved_read(graph, node))};
  Result values{result.node, moved ? std::optional(moved->mask) : std::nullopt};

  // If nothing has said which samples are missing, the output's key names the fill that is there.
  const bool knows_missing = result.may_be_missing && knows_missing_samples(graph, result.node);
  if (write.packing.reserved && output.nodata.given && !knows_missing) {
    values.values = add_declared_nodata(graph, result.node, write.packing);
    const stage::Read* read = moved_read(graph, node);
    write.packing.verbatim =
        read != nullptr && read->type == stored.type && !traits(stored.type).is_float;
    write.node = write.packing.verbatim ? node : values.values;
    stored.revision = Revision::second;
  }
  // JPEG changes values, so no value can stand for nodata.
  if (output.format.compression == Compression::jpeg && stored.nodata) {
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

}  // namespace

void add_outputs(Description& description, const job::Job& job,
                 const std::vector<stage::Image>& results, bool inputs_declare_nodata) {
  for (std::size_t index = 0; index < job.outputs.size(); ++index) {
    const job::Output& output = job.outputs[index];
    const stage::Image& result = results.at(index);
    // JPEG compression would change a palette's indices.
    const bool needs_colours =
        output.format.compression == Compression::jpeg && !result.info.metadata.palette.empty();
    add_output(description, output, job.inputs.size() + index,
               needs_colours ? with_palette_colours(description.graph, result) : result,
               inputs_declare_nodata);
  }
}

}  // namespace millrace::plan
