#include "plan/inputs.hpp"

#include <cmath>
#include <string_view>

#include "core/error.hpp"
#include "geo/crs.hpp"

namespace millrace::plan {
namespace {

/// The relative error that a declared fill value may have. A value such as the lowest float32 is
/// often declared with few digits, as -3.4e38, and no real quantity lies within a thousandth of so
/// large a number.
constexpr double fill_rounding = 1e-3;

double nodata_margin_of(const ImageInfo& info) {
  constexpr double least_fill_value = 1e30;
  const SampleTraits& sample = traits(info.type);
  const double size = std::abs(info.nodata.value_or(0));
  if (!(size >= least_fill_value) || std::isinf(size)) {
    return 0;
  }
  const double stored = info.type == SampleType::float32 ? static_cast<float>(size) : size;
  return stored == sample.highest ? 0 : fill_rounding * size;
}

void apply_nodata_key(const job::Input& input, ImageInfo& info) {
  if (input.nodata.given) {
    info.nodata = input.nodata.value;
    info.metadata.forget_statistics();
    info.masked = info.masked && input.nodata.value;
  }
  if (!info.nodata || can_hold(info.type, *info.nodata)) {
    return;
  }
  // The value is the lowest or highest float, rounded away from zero or left over from a wider
  // type.
  const SampleTraits& sample = traits(info.type);
  if (sample.is_float &&
      (!input.nodata.given || std::abs(*info.nodata) < (1 + fill_rounding) * sample.highest)) {
    info.nodata = std::copysign(sample.highest, *info.nodata);
    info.revision = Revision::second;
  } else if (input.nodata.given) {
    fail(ErrorKind::job, "{}: nodata is {}, but no {} sample of {} can have that value",
         input.place, *info.nodata, traits(info.type).name, input.shown_path());
  } else {
    info.nodata.reset();
  }
}

void apply_kind_keys(const job::Input& input, ImageInfo& info) {
  // A picture's palette is still there only if the job has asked for its indices.
  const bool is_indexed = info.kind == ImageKind::picture && !info.metadata.palette.empty();
  info.kind = input.reading.kind.value_or(is_indexed ? ImageKind::labels : info.kind);
  if (input.ignores_alpha) {
    info.alpha.reset();
  }
  if (info.alpha) {
    info.alpha->is_mask = info.kind != ImageKind::picture && !info.alpha->associated &&
                          !info.metadata.georeferencing.empty();
  }
}

void apply_map_keys(const job::Input& input, Georeferencing& ground) {
  if (input.transform) {
    ground.transform = input.transform;
    ground.control_points.clear();
  }
  try {
    ground.set_crs(input.crs ? geo::parse_crs(*input.crs) : ground);
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", input.place, error.what());
  }
}

constexpr std::string_view masking_function = "apply_mask";

template <typename Value>
void set_for_each_band(std::string_view key, const std::vector<Value>& values,
                       Value BandMetadata::* member, const std::string& place, ImageInfo& info) {
  if (values.empty()) {
    return;
  }
  if (std::ssize(values) != info.bands) {
    fail(ErrorKind::job, "{}: {} lists {}, but the image has {} band{}", place, key, values.size(),
         info.bands, info.bands == 1 ? "" : "s");
  }
  info.metadata.bands.resize(info.bands);
  for (int band = 0; band < info.bands; ++band) {
    info.metadata.bands[band].*member = values[band];
  }
}

}  // namespace

graph::Read read_of(StoreId store, const ImageInfo& info) {
  return {store, info.type, info.nodata, nodata_margin_of(info),
          info.alpha ? info.alpha->band : -1};
}

graph::Image add_input(Graph& graph, const job::Input& input, ImageInfo info) {
  // A collection has given the key to each of its files, and with alpha has no value in common.
  if (!info.collection || !info.alpha) {
    apply_nodata_key(input, info);
  }
  apply_map_keys(input, info.metadata.georeferencing);
  apply_kind_keys(input, info);
  declare_scaling(input.scaling, input.place, info);
  const NodeId node = add_node(
      graph, {input.name, info.size, info.bands, {}, read_of(graph.size(), info), info.kind});
  return {.node = node, .info = info, .may_be_missing = graph[node].type.may_be_missing};
}

graph::Image add_mask(Graph& graph, const graph::Image& image, StoreId mask) {
  const ImageInfo& info = image.info;
  const NodeId read = add_node(graph, {"mask", info.size, 1, {}, graph::Read{mask}});
  const graph::Call call{.file = "masks",
                         .function = std::string(masking_function),
                         .arguments = {info.bands},
                         .only_moves = true,
                         .marks_missing = true};
  graph::Image masked = image;
  masked.node = add_node(graph, {"mask", info.size, info.bands, {{image.node}, {read}}, call});
  masked.may_be_missing = true;
  return masked;
}

std::optional<MovedUnderMask> move_under_mask(Graph& graph, NodeId node) {
  const Origin origin = origin_of(graph, node);
  const auto* call = std::get_if<graph::Call>(&graph[origin.node].operation);
  if (call == nullptr || call->function != masking_function) {
    return std::nullopt;
  }
  const auto move = [&](std::size_t operand) {
    return add_shift(graph, graph[origin.node].operands[operand].node, graph[node].size,
                     origin.offset);
  };
  return MovedUnderMask{move(0), move(1)};
}

void declare_scaling(const job::Scaling& scaling, const std::string& place, ImageInfo& info) {
  if (scaling.empty()) {
    return;
  }
  const auto for_all_bands = [&](const std::vector<double>& numbers) {
    return numbers.size() == 1 ? std::vector(info.bands, numbers.front()) : numbers;
  };
  set_for_each_band("scale", for_all_bands(scaling.scales), &BandMetadata::scale, place, info);
  set_for_each_band("offset", for_all_bands(scaling.offsets), &BandMetadata::offset, place, info);
  // A GeoTIFF with a vertical CRS states the scale of elevations a second time.
  if (Georeferencing& ground = info.metadata.georeferencing; ground.z_scale != 0) {
    ground.z_scale = info.metadata.bands.front().scale;
    ground.z_origin = info.metadata.bands.front().offset;
  }
}

void name_bands(const std::vector<std::string>& names, const std::string& place, ImageInfo& info) {
  set_for_each_band("band_names", names, &BandMetadata::name, place, info);
}

}  // namespace millrace::plan
