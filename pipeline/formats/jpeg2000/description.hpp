#pragma once

#include <cstdint>
#include <vector>
#include "formats/dataset.hpp"
#include "formats/jpeg2000/codestream.hpp"
#include "storage/file.hpp"

namespace millrace::formats::jpeg2000 {

/// Where one band of the image comes from.
struct BandSource {
  std::size_t component = 0;
  Precision precision;
  std::vector<std::int32_t> table;  ///< The column of a palette that the samples index, if any.
  double gain = 1;                  ///< The factor that stretches a picture's samples of few bits.
};

struct Description {
  Codestream codestream;
  int level = 0;  ///< The reduced level that is read, and that `header` describes.
  std::vector<BandSource> bands;
  bool is_ycc = false;  ///< The first three bands are stored as YCbCr, and read as RGB.
  Header header;        ///< Its layout is left for the reader to choose.
};

/// Reads the boxes and the codestream's headers, but no pixels.
Description describe(const storage::File& file, const ReadOptions& options);

}  // namespace millrace::formats::jpeg2000
