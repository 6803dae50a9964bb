#include "core/literals.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdint>

namespace millrace {

std::string literal(double value, SampleType type) {
  const SampleTraits& sample = traits(type);
  if (!sample.is_float) {
    return fmt::format("({}){}", sample.opencl_name, static_cast<std::int64_t>(value));
  }
  const bool is_single = type == SampleType::float32;
  if (std::isnan(value)) {
    // Each vendor's NAN has bits of its own, and these end up in files.
    return is_single ? "as_float(0x7fc00000)" : "as_double(0x7ff8000000000000L)";
  }
  const double nearest = is_single ? static_cast<float>(value) : value;
  if (std::isinf(nearest)) {
    return fmt::format("({}){}INFINITY", sample.opencl_name, nearest < 0 ? "-" : "");
  }
  return fmt::format("{:a}{}", nearest, is_single ? "f" : "");
}

}  // namespace millrace
