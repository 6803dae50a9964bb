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

/// Calls `visit` with a zero of the C++ type of such samples.
template <typename Visit>
decltype(auto) with_sample_type(SampleType type, const Visit& visit) {
  switch (type) {
    case SampleType::uint8:
      return visit(std::uint8_t{});
    case SampleType::int8:
      return visit(std::int8_t{});
    case SampleType::uint16:
      return visit(std::uint16_t{});
    case SampleType::int16:
      return visit(std::int16_t{});
    case SampleType::uint32:
      return visit(std::uint32_t{});
    case SampleType::int32:
      return visit(std::int32_t{});
    case SampleType::float32:
      return visit(float{});
    case SampleType::float64:
      break;
  }
  return visit(double{});
}

/// The sample value of full intensity: an integer type's largest value, or 1 for a float.
double default_white(SampleType type);

/// Whether `type` can represent `value`: exactly for an integer type, after rounding for a float.
bool can_hold(SampleType type, double value);

/// Formats `value` as an OpenCL C literal of `type`. The text is exact and ignores the locale.
std::string literal(double value, SampleType type);

}  // namespace millrace
