#include "plan/describe.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "graph/context.hpp"
#include "graph/pixel_rules.hpp"
#include "graph/stored_values.hpp"
#include "plan/inputs.hpp"
#include "plan/outputs.hpp"
#include "plan/table_outputs.hpp"

namespace millrace::plan {
namespace {

/// Records whether a stage leaves the inputs that it uses free to be read from a reduced level.
/// The inputs are the first images of a job, so each has the same index as an image.
void note_shrinking(Description& description, const job::Job& job, const job::Stage& stage,
                    const graph::Context& context) {
  for (std::size_t index = 0; index < job.inputs.size(); ++index) {
    if (context.has_looked_up(job.inputs[index].name)) {
      description.tolerated_shrinking[index] = 1;
    } else if (stage.from == index) {
      double& factor = description.tolerated_shrinking.try_emplace(index, INFINITY).first->second;
      factor = std::min(factor, context.tolerated_shrinking());
    }
  }
}

graph::Image add_stage(Description& description, const job::Job& job, const job::Stage& stage,
                       const graph::Image* input, const graph::NamedImages& named,
                       graph::Precision& precision) {
  const std::string& name = stage.definition->name;
  graph::Context context(description.graph, name, stage.place, stage.arguments, input, named,
                         precision);
  try {
    if (stage.definition->takes == graph::Takes::one_band) {
      context.replace_input(graph::only_band(context, *input));
    }
    graph::Image result = stage.definition->build(context);
    result.info.metadata.is_min_white &= result.info.colour == Colour::grey;
    graph::protect_rescaled_mask(context, result);
    context.set_result_kind(result);
    result.full_size.reset();
    result.info.revision = std::max(result.info.revision, context.revision());
    if (!context.choice().empty()) {
      description.choices += fmt::format(" {}: {} at node {}", name, context.choice(), result.node);
    }
    const Size size = result.info.size;
    if (std::max(size.width, size.height) > max_side_px || size.area() > max_area_px) {
      fail(ErrorKind::job, "the result would be {}x{}; the limits are {} a side and {} in all",
           size.width, size.height, max_side_px, max_area_px);
    }
    note_shrinking(description, job, stage, context);
    for (const std::string& warning : context.warnings()) {
      description.warnings.push_back(fmt::format("{}: {}: {}", stage.place, name, warning));
    }
    return result;
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}: {}", stage.place, name, error.what());
  }
}

/// Gives two stores to each ring and each function of the caller's that the nodes from `first_node`
/// on read. The first of the job has `first_store`.
void number_stores(Description& description, NodeId first_node, StoreId first_store) {
  StoreId latest = 0;
  for (NodeId id = first_node; id < description.graph.size(); ++id) {
    const StoreId next = first_store + 2 * (description.tiles.size() + description.rings.size());
    auto* read = std::get_if<graph::Read>(&description.graph[id].operation);
    auto* table = std::get_if<graph::Table>(&description.graph[id].operation);
    if (read != nullptr && read->call) {
      description.tiles.push_back({read->call->tiles, next, packing_of(read->call->info)});
      read->store = next + 1;
    } else if (read != nullptr && read->planes) {
      // A running total is read twice: for its next plane, and for its result.
      const NodeId source = read->planes->ring->source;
      const bool is_read_again =
          read->planes->ring->use == graph::PlaneRing::Use::running && source < id;
      if (!is_read_again) {
        description.rings.push_back({source, next});
      }
      latest = read->store = description.rings.back().store + 1;
    } else if (table != nullptr && table->taps_of) {
      table->taps_of = latest;
    }
  }
}

/// Whether an output would show other colours without its profile. Grey samples are often
/// quantities, such as depths, whatever profile they carry. tifffile calls any photograph an
/// array, so RGB counts as colour unless the job says otherwise.
bool needs_srgb(const job::Job& job, const job::Output& output,
                const formats::WriteAbilities& format, const ImageInfo& result) {
  if (!job.to_srgb || result.icc_profile.empty() || result.kind == ImageKind::labels) {
    return false;
  }
  if (result.colour == Colour::grey) {
    return !output.metadata.icc && result.kind == ImageKind::picture &&
           !traits(result.type).is_float;
  }
  const bool is_declared_measurement = std::ranges::any_of(job.inputs, [](const job::Input& input) {
    return input.reading.kind == ImageKind::measurement;
  });
  return (!output.metadata.icc || !format.holds_profile) && !is_declared_measurement;
}

bool reads_wide_samples(const Graph& graph) {
  return std::ranges::any_of(graph, [](const graph::Node& node) {
    const auto* read = std::get_if<graph::Read>(&node.operation);
    return read != nullptr && traits(read->type).bytes >= 4 && read->type != SampleType::float32;
  });
}

bool only_moves_samples(const Graph& graph) {
  return std::ranges::all_of(graph, [](const graph::Node& node) {
    const auto* call = std::get_if<graph::Call>(&node.operation);
    return call == nullptr || call->only_moves;
  });
}

/// Chooses the job's precision. `inputs` is the graph of the job's inputs alone.
graph::Precision precision_for(const Graph& inputs, job::Precision asked) {
  const bool is_automatic = asked == job::Precision::automatic;
  const bool is_wide = is_automatic ? reads_wide_samples(inputs) : asked == job::Precision::float64;
  return {is_wide ? SampleType::float64 : SampleType::float32, is_automatic};
}

/// Throws ErrorKind::job if an `each` input, whose node is `node`, has been taken for one image, or
/// has been laid out twice.
void check_collection_use(const Graph& graph, NodeId node, const job::Input& input,
                          bool is_output) {
  const auto takes_it = [&](const graph::Node& user) {
    return std::ranges::count(user.operands, node, &graph::Operand::node) > 0;
  };
  const auto is_its_atlas = [&](const graph::Node& other) {
    const auto* read = std::get_if<graph::Read>(&other.operation);
    return read != nullptr && read->atlas && read->store == node;
  };
  if (is_output || std::ranges::any_of(graph, takes_it)) {
    fail(ErrorKind::job,
         R"({}: "{}" is several files; join them with mosaic, reduce or stack first)", input.place,
         input.name);
  }
  if (std::ranges::count_if(graph, is_its_atlas) > 1) {
    fail(
        ErrorKind::job,
        R"({}: only one stage can join the files of "{}"; declare the input again under another name)",
        input.place, input.name);
  }
}

void check_collections(const Graph& graph, const job::Job& job,
                       const std::vector<graph::Image>& images) {
  for (std::size_t index = 0; index < job.inputs.size(); ++index) {
    if (job.inputs[index].is_collection()) {
      const auto writes_it = [&](const job::Output& output) {
        return images[output.from].node == index || output.intensity == index;
      };
      check_collection_use(graph, index, job.inputs[index],
                           std::ranges::any_of(job.outputs, writes_it));
    }
  }
}

}  // namespace

Description describe(const job::Job& job, const std::vector<ImageInfo>& inputs,
                     const formats::DriverTable& drivers, const FullSizes& full_sizes,
                     const std::vector<graph::StackAxes>& axes) {
  std::vector<formats::WriteAbilities> abilities;
  abilities.reserve(job.outputs.size());
  for (const job::Output& output : job.outputs) {
    abilities.push_back(drivers.writer_for(output.path, output.format.layout).abilities());
  }
  Description description;
  std::vector<graph::Image> images;
  images.reserve(job.inputs.size() + job.stages.size());
  graph::NamedImages named;
  for (const job::Input& input : job.inputs) {
    images.push_back(add_input(description.graph, input, inputs.at(images.size())));
    description.graph.back().axes = axes.empty() ? graph::StackAxes() : axes.at(images.size() - 1);
  }
  graph::Precision precision = precision_for(description.graph, job.resources.precision);
  const bool inputs_declare_nodata = std::ranges::any_of(
      images, [](const graph::Image& image) { return image.info.nodata.has_value(); });
  for (std::size_t index = 0; index < images.size(); ++index) {
    const job::Input& input = job.inputs[index];
    if (images[index].info.masked) {
      const StoreId mask = job.inputs.size() + job.outputs.size() + description.masks.size();
      images[index] = add_mask(description.graph, images[index], mask);
      description.masks.push_back(index);
    }
    images[index] =
        graph::apply_unscale_key(description.graph, images[index], input.unscale, precision.type);
    if (full_sizes.contains(index)) {
      images[index].full_size = full_sizes.at(index);
    }
    named[input.name] = images[index];
  }

  for (const job::Stage& stage : job.stages) {
    const graph::Image* input = stage.from ? &images.at(*stage.from) : nullptr;
    const NodeId first_node = description.graph.size();
    images.push_back(add_stage(description, job, stage, input, named, precision));
    number_stores(description, first_node,
                  job.inputs.size() + job.outputs.size() + description.masks.size());
    if (!stage.name.empty()) {
      named[stage.name] = images.back();
    }
  }

  check_collections(description.graph, job, images);
  for (const graph::Image& image : images) {
    description.revision = std::max(description.revision, image.info.revision);
  }
  for (const job::Output& output : job.outputs) {
    const formats::WriteAbilities& format = abilities.at(description.outputs.size());
    const graph::Image& result = images.at(output.from);
    description.tolerated_shrinking.erase(output.from);
    description.tolerated_shrinking.erase(output.intensity.value_or(output.from));
    if (format.lists_objects) {
      add_table_output(description, job, images, precision);
      continue;
    }
    add_output(description, job, format,
               needs_srgb(job, output, format, result.info)
                   ? add_stage(description, job, *job.to_srgb, &result, named, precision)
                   : result,
               inputs_declare_nodata);
  }
  description.wants_float64 =
      precision.type == SampleType::float64 ||
      (reads_wide_samples(description.graph) && only_moves_samples(description.graph));
  return description;
}

}  // namespace millrace::plan
