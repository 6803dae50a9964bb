#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

// NOLINTBEGIN(readability-redundant-member-init): a caller may then omit a member with no warning.
namespace millrace {

/// The type of one sample.
enum class SampleType { uint8, int8, uint16, int16, uint32, int32, float32, float64 };

/// The size and the sample type of an image, or of a stack of images.
struct ArrayShape {
  std::int64_t width = 0;
  std::int64_t height = 0;
  int bands = 1;
  SampleType type = SampleType::uint8;
  std::int64_t planes = 1;  ///< The 2-D images of a stack. A job runs on each of them.

  bool operator==(const ArrayShape&) const = default;
};

/// The distance in bytes from a sample to the next along each axis, as in NumPy. A stride may be
/// negative, and need not be a multiple of the sample's size.
struct ArrayStrides {
  std::int64_t x_bytes = 0;
  std::int64_t y_bytes = 0;
  std::int64_t band_bytes = 0;
  std::int64_t plane_bytes = 0;
};

/// One of the axes along which the planes of a stack lie.
struct StackAxis {
  char name = 'Z';  ///< 'Z' for depth or 'T' for time.
  std::int64_t size = 1;
  std::int64_t stride_bytes = 0;
};

/// Pixels in the caller's memory. Millrace never owns or frees them.
template <typename Void>
struct Array {
  /// The first band of the top left pixel of the first plane. With a negative stride, that is not
  /// the lowest address.
  Void* data = nullptr;
  ArrayShape shape;
  /// If this is empty, the samples have no gaps, in the order [plane][y][x][band].
  std::optional<ArrayStrides> strides = std::nullopt;
  /// The axes of a stack, the slowest first, whose sizes multiply to `shape.planes`. Their strides
  /// replace `plane_bytes`. If there are none, several planes are a stack along z.
  std::vector<StackAxis> axes = {};
  std::endian byte_order = std::endian::native;
};

using InputArray = Array<const void>;
using OutputArray = Array<void>;

/// A position in a job's result: a column, a row and a plane, each counted from 0.
struct ArrayOffset {
  std::int64_t x = 0;
  std::int64_t y = 0;
  std::int64_t plane = 0;
};

}  // namespace millrace
// NOLINTEND(readability-redundant-member-init)
