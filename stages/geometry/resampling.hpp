#pragma once

#include <cstdint>
#include <string>

#include "graph/context.hpp"

namespace millrace::stages {

/// One axis of `from_px` samples, and the part of it that `to_px` results cover. The part may
/// leave the image by half a sample at most.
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

/// Resamples by the pixel rules, with one of `resize`'s filters. The caller puts right the
/// result's size and georeferencing.
graph::Image add_resampled(graph::Context& context, const graph::Image& image,
                           const std::string& filter, const Resampling& resampling);

}  // namespace millrace::stages
