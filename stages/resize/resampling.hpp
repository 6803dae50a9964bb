#pragma once

#include <string>

#include "graph/context.hpp"
#include "stages/resize/sampling.hpp"

namespace millrace::stages {

struct Resampling {
  SampledAxis columns;
  SampledAxis rows;

  static Resampling of_whole(Size from, Size to);
  Size size() const { return {columns.to_px, rows.to_px}; }
};

/// Resamples by the pixel rules, with one of `resize`'s filters. The caller puts right the
/// result's size and georeferencing.
graph::Image add_resampled(graph::Context& context, const graph::Image& image,
                           const std::string& filter, const Resampling& resampling);

}  // namespace millrace::stages
