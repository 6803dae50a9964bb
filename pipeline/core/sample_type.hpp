#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include "core/sample_type.hpp"

namespace millrace {

enum class SampleType { uint8, int8, uint16, int16, uint32, int32, float32, float64 };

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

/// The type's largest value, or 1 for a float.
double default_white(SampleType type);

/// Whether a sample of the type can be `value`: exactly for integers, once rounded for floats.
bool can_hold(SampleType type, double value);

/// OpenCL C for the sample of `type` that is nearest to `value`, exactly and in any locale.
std::string literal(double value, SampleType type);

}  // namespace millrace
