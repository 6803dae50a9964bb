#include "plan/inputs.hpp"

#include <cmath>

#include "core/error.hpp"
#include "plan/band_keys.hpp"

namespace millrace::plan {
namespace {

/// A fill value such as the lowest float32 is often declared with few digits, as -3.4e38. No real
/// quantity lies within a thousandth of so large a number.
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
  // The lowest or highest float, rounded away from zero or left from a wider type.
  const SampleTraits& sample = traits(info.type);
  if (sample.is_float &&
      (!input.nodata.given || std::abs(*info.nodata) < (1 + fill_rounding) * sample.highest)) {
    info.nodata = std::copysign(sample.highest, *info.nodata);
    info.revision = Revision::second;
  } else if (input.nodata.given) {
    fail(ErrorKind::job, "{}: nodata is {}, but no {} sample of {} can have that value",
         input.place, *info.nodata, traits(info.type).name, input.path.string());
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

}  // namespace

graph::Read read_of(StoreId store, const ImageInfo& info) {
  return {store, info.type, info.nodata, nodata_margin_of(info),
          info.alpha ? info.alpha->band : -1};
}

graph::Image add_input(Graph& graph, const job::Input& input, ImageInfo info) {
  apply_nodata_key(input, info);
  apply_kind_keys(input, info);
  declare_scaling(input.scaling, input.place, info);
  const NodeId node = add_node(
      graph, {input.name, info.size, info.bands, {}, read_of(graph.size(), info), info.kind});
  return {.node = node, .info = info, .may_be_missing = graph[node].type.may_be_missing};
}

}  // namespace millrace::plan
