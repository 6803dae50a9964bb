#pragma once

#include <array>
#include <cstdint>

#include "core/geometry.hpp"

// The headers of a baseline JPEG, as a device's kernels read them. These layouts must match those
// in kernels/codecs/jpeg/jpeg_common.cl.
namespace millrace {

struct JpegHuffmanTable {
  std::array<std::uint8_t, 16> counts{};    ///< The number of codes of each length, from 1 bit.
  std::array<std::uint8_t, 256> symbols{};  ///< In the order of their codes.
};

/// The tables for DC and AC of luminance, and then those of chrominance.
using JpegHuffmanTables = std::array<JpegHuffmanTable, 4>;

struct JpegComponent {
  std::int32_t across = 1;  ///< The component's blocks in each direction of an MCU.
  std::int32_t down = 1;
  std::array<std::uint16_t, 64> quantisers{};  ///< Row by row.
  std::array<JpegHuffmanTable, 2> huffman;     ///< For DC, and for AC.
};

/// A scan that holds all components of its image. No component has more samples than the first.
struct JpegScan {
  std::int32_t width = 0;
  std::int32_t height = 0;
  std::int32_t component_count = 0;
  std::int32_t is_ycbcr = 0;          ///< The pixels are RGB, and the components YCbCr.
  std::int32_t restart_interval = 0;  ///< In MCUs, or 0 for none.
  std::array<JpegComponent, 4> components;

  Size mcu_size() const {
    return {8 * std::int64_t{components[0].across}, 8 * std::int64_t{components[0].down}};
  }

  /// The blocks of 8x8 samples in the MCUs that cover `rows` rows.
  std::int64_t blocks_in_rows(std::int64_t rows) const {
    std::int64_t mcu_blocks = 0;
    for (int index = 0; index < component_count; ++index) {
      mcu_blocks += std::int64_t{components.at(index).across} * components.at(index).down;
    }
    return divide_up(width, mcu_size().width) * divide_up(rows, mcu_size().height) * mcu_blocks;
  }
};

}  // namespace millrace
