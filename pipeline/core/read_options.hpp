#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/codecs.hpp"
#include "core/image_info.hpp"
#include "core/units.hpp"

namespace millrace {

/// The input keys that say how a file is read.
struct ReadOptions {
  int level = 0;  ///< The pyramid level to read, where 0 is the full size.
  bool orient = true;
  std::string variable;           ///< Chooses a raster of a NetCDF or HDF file.
  std::optional<ImageKind> kind;  ///< Overrides the kind that the file implies.
  /// Whether a palette gives its colours rather than its indices. If empty, the kind decides.
  std::optional<bool> expand_palette;
  CodecChoice decoder = CodecChoice::automatic;
  /// Where a large image is spooled while it is reoriented. Empty for the system's temporary
  /// folder.
  std::filesystem::path spool_folder;
  /// The run's host budget. A TIFF strip that is large in proportion to it is decoded as a stream.
  std::int64_t host_budget_bytes = 256 * mib;
  /// The input's share of the run's threads. A codec with threads of its own keeps within it.
  int threads = 1;
  /// If set, the only untrusted loaders that may run, by names such as "jxl".
  std::optional<std::vector<std::string>> allowed_loaders;

  /// Whether to expand a palette to colours, for a file that implies the kind `implied`.
  bool expands_palette(ImageKind implied = ImageKind::picture) const {
    return expand_palette.value_or(kind.value_or(implied) == ImageKind::picture);
  }
};

}  // namespace millrace
