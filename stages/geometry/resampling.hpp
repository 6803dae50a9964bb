#pragma once

#include <cstdint>
#include <string>

#include "graph/context.hpp"

namespace millrace::stages {

/// One axis of `from_px` samples, and the span of it that `to_px` results cover. The span may leave
/// the image by at most half a sample.
struct SampledAxis {
  std::int64_t from_px = 0;
  std::int64_t to_px = 0;
  double start_px = 0;
  double length_px = 0;

  bool changes_nothing() const {
    return to_px == from_px && start_px == 0 && length_px == static_cast<double>(from_px);
  }
};

struct Resampling {
  SampledAxis columns;
  SampledAxis rows;

  static Resampling of_whole(Size from, Size to);
  Size size() const { return {columns.to_px, rows.to_px}; }
};

/// Resamples with one of `resize`'s filters, following the rules for nodata and alpha. The caller
/// must update the result's size and georeferencing.
graph::Image add_resampled(graph::Context& context, const graph::Image& image,
                           const std::string& filter, const Resampling& resampling);

/// Resamples a stack along z to `depth` slices, whose spacing follows.
graph::Image add_resampled_in_depth(graph::Context& context, const graph::Image& image,
                                    const std::string& filter, std::int64_t depth);

}  // namespace millrace::stages
