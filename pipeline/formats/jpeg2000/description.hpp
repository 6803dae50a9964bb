#pragma once

#include <cstdint>
#include <vector>

#include "formats/dataset.hpp"
#include "formats/jpeg2000/codestream.hpp"

namespace millrace::formats::jpeg2000 {

/// Where one band of the image comes from.
struct BandSource {
  std::size_t component = 0;
  Precision precision;              ///< Of the band's values.
  std::vector<std::int32_t> table;  ///< The column of a palette that the samples index, if any.
  double gain = 1;                  ///< It stretches a picture's samples of few bits.
};

struct Description {
  Codestream codestream;
  std::vector<BandSource> bands;
  bool is_ycc = false;  ///< The first three bands are stored as YCbCr, and read as RGB.
  Header header;        ///< Without its layout.
};

/// Reads the boxes and the codestream's header, but no pixels.
Description describe(const storage::File& file, const ReadOptions& options);

}  // namespace millrace::formats::jpeg2000
