#include "formats/tiff/cog.hpp"

#include <fmt/format.h>

#include "core/geometry.hpp"

namespace millrace::formats::tiff {

std::string cog_preamble(bool has_mask) {
  // The space leaves room for GDAL to change NO to YES when it edits the file.
  const std::string keys = fmt::format(
      "LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
      "BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n {}",
      has_mask ? "MASK_INTERLEAVED_WITH_IMAGERY=YES\n" : "");
  std::string text =
      fmt::format("GDAL_STRUCTURAL_METADATA_SIZE={:06} bytes\n{}", keys.size(), keys);
  text.resize(round_up(std::ssize(text), 2));
  return text;
}

}  // namespace millrace::formats::tiff
