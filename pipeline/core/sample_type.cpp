#include "core/sample_type.hpp"
#include <fmt/format.h>
#include <cmath>
#include <cstdint>
#include <limits>

namespace millrace {
namespace {

template <typename Sample>
constexpr SampleTraits traits_of(SampleType type, std::string_view name, std::string_view opencl) {
  using Limits = std::numeric_limits<Sample>;
  return {type, name, opencl, sizeof(Sample), !Limits::is_integer, Limits::lowest(), Limits::max()};
}

}  // namespace

const std::array<SampleTraits, 8>& sample_types() {
  static constexpr std::array table{
      traits_of<std::uint8_t>(SampleType::uint8, "uint8", "uchar"),
      traits_of<std::int8_t>(SampleType::int8, "int8", "char"),
      traits_of<std::uint16_t>(SampleType::uint16, "uint16", "ushort"),
      traits_of<std::int16_t>(SampleType::int16, "int16", "short"),
      traits_of<std::uint32_t>(SampleType::uint32, "uint32", "uint"),
      traits_of<std::int32_t>(SampleType::int32, "int32", "int"),
      traits_of<float>(SampleType::float32, "float32", "float"),
      traits_of<double>(SampleType::float64, "float64", "double"),
  };
  return table;
}

const SampleTraits& traits(SampleType type) {
  return sample_types().at(static_cast<std::size_t>(type));
}

double default_white(SampleType type) {
  return traits(type).is_float ? 1 : traits(type).highest;
}

bool can_hold(SampleType type, double value) {
  if (type == SampleType::float32) {
    // Files write the largest float as 3.4028235e38, which is slightly above it as a double.
    return !std::isfinite(value) || std::isfinite(static_cast<float>(value));
  }
  const SampleTraits& sample = traits(type);
  return sample.is_float ||
         (value >= sample.lowest && value <= sample.highest && value == std::floor(value));
}

std::string literal(double value, SampleType type) {
  const SampleTraits& sample = traits(type);
  if (!sample.is_float) {
    return fmt::format("({}){}", sample.opencl_name, static_cast<std::int64_t>(value));
  }
  const bool is_single = type == SampleType::float32;
  if (std::isnan(value)) {
    // The bits of NAN differ between vendors, and they end up in output files.
    return is_single ? "as_float(0x7fc00000)" : "as_double(0x7ff8000000000000L)";
  }
  const double nearest = is_single ? static_cast<float>(value) : value;
  if (std::isinf(nearest)) {
    return fmt::format("({}){}INFINITY", sample.opencl_name, nearest < 0 ? "-" : "");
  }
  if (nearest == 0) {
    // Releases of fmt write a hexadecimal zero differently. A program's source is its key in the
    // cache, so builds with different releases could not share programs.
    return fmt::format("{:.1f}{}", nearest, is_single ? "f" : "");
  }
  return fmt::format("{:a}{}", nearest, is_single ? "f" : "");
}

}  // namespace millrace
