#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "millrace/array.hpp"

namespace millrace {

struct SampleTraits {
  SampleType type;
  std::string_view name;
  std::string_view opencl_name;
  std::int64_t bytes;
  bool is_float;
  double lowest;
  double highest;
};

const std::array<SampleTraits, 8>& sample_types();
const SampleTraits& traits(SampleType type);

/// The sample value of full intensity: an integer type's largest value, or 1 for a float.
double default_white(SampleType type);

/// Whether `type` can represent `value`: exactly for an integer type, after rounding for a float.
bool can_hold(SampleType type, double value);

/// Formats `value` as an OpenCL C literal of `type`. The text is exact and ignores the locale.
std::string literal(double value, SampleType type);

}  // namespace millrace
