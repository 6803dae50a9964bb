#include "plan/table_outputs.hpp"

#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "graph/same_grid.hpp"
#include "graph/stored_values.hpp"

namespace millrace::plan {
namespace {

void check_table(const job::Output& output) {
  if (output.type || output.nodata.given || !output.scaling.empty() || !output.band_names.empty()) {
    fail(ErrorKind::job,
         "a table takes none of the keys type, nodata, scale, offset and band_names");
  }
}

/// Appends the physical values of `intensity` to the labels, in a type that holds both.
graph::Image with_intensities(graph::Context& context, graph::Image labels,
                              graph::Image intensity) {
  ImageInfo& info = labels.info;
  graph::SameGrid grid;
  grid.add("from", info);
  grid.add("intensity", intensity.info);
  grid.complete(info.metadata);
  if (graph::has_alpha_mask(intensity.info)) {
    intensity = graph::clear_to_nodata(context, intensity);
  }
  intensity = graph::physical_values(context, intensity);

  const int bands = intensity.info.bands;
  labels.node = context.add(
      info.size, 1 + bands, {{labels.node}, {intensity.node}},
      {.file = "stack", .function = "join_bands", .arguments = {1, bands}, .only_moves = true});
  info.bands = 1 + bands;
  info.type = context.type_of(labels.node).exact_type(context.float_type());
  info.metadata.bands = intensity.info.metadata.bands;
  info.metadata.bands.resize(bands);
  info.metadata.bands.emplace(info.metadata.bands.begin());
  return labels;
}

}  // namespace

void add_table_output(Description& description, const job::Job& job,
                      std::span<const graph::Image> images, graph::Precision precision) {
  const job::Output& output = job.outputs.at(description.outputs.size());
  graph::Image table = images[output.from];
  // Where another number stands for nodata, 0 is a class like any other.
  const double no_label = std::isnan(table.info.nodata.value_or(NAN)) ? 0 : *table.info.nodata;
  naming_errors(output.place, [&] {
    check_table(output);
    const graph::Arguments no_arguments;
    const graph::NamedImages no_images;
    graph::Context context(description.graph, "table", output.place, no_arguments, nullptr,
                           no_images, precision);
    table = naming_errors("a table", [&] { return graph::only_band(context, table); });
    if (output.intensity) {
      table = with_intensities(context, table, images[*output.intensity]);
    }
  });

  ImageInfo& info = table.info;
  const graph::Read* moved = moved_read(description.graph, table.node);
  const Packing packing{.type = info.type,
                        .missing = traits(info.type).is_float ? NAN : no_label,
                        .verbatim = moved != nullptr && moved->type == info.type && !moved->nodata};
  info.nodata = no_label;
  info.masked = false;
  info.metadata.palette.clear();
  description.writes.push_back(
      {table.node, job.inputs.size() + description.outputs.size(), packing});
  description.results.push_back({table.node});
  description.outputs.push_back(std::move(info));
}

}  // namespace millrace::plan
