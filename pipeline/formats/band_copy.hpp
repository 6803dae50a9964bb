#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/geometry.hpp"

namespace millrace::formats {

/// Copies one band of a block between buffers whose strides are in samples.
struct BandCopy {
  Size size;
  std::int64_t from_x = 0;
  std::int64_t from_y = 0;
  std::int64_t to_x = 0;
  std::int64_t to_y = 0;

  template <std::int64_t Bytes>
  void copy(const std::byte* from, std::byte* to) const {
    const BandCopy steps = *this;  // A store through `to` could otherwise change the members.
    for (std::int64_t y = 0; y < steps.size.height;
         ++y, from += Bytes * steps.from_y, to += Bytes * steps.to_y) {
      if (steps.from_x == 1 && steps.to_x == 1) {
        std::memcpy(to, from, Bytes * steps.size.width);
        continue;
      }
      for (std::int64_t x = 0; x < steps.size.width; ++x) {
        std::memcpy(to + Bytes * x * steps.to_x, from + Bytes * x * steps.from_x, Bytes);
      }
    }
  }

  void operator()(std::int64_t sample_bytes, const std::byte* from, std::byte* to) const {
    constexpr std::array copies{&BandCopy::copy<1>, &BandCopy::copy<2>, &BandCopy::copy<4>,
                                &BandCopy::copy<8>};
    (this->*copies.at(std::countr_zero(static_cast<unsigned>(sample_bytes))))(from, to);
  }
};

}  // namespace millrace::formats
