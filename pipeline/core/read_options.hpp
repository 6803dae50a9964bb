#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/image_info.hpp"
#include "core/units.hpp"

namespace millrace {

/// The input keys that say how a file is read.
struct ReadOptions {
  int level = 0;  ///< Of a pyramid; 0 is the full size.
  bool orient = true;
  std::optional<ImageKind> kind;  ///< In place of the kind that the file implies.
  /// Whether a palette gives its colours rather than its indices. If empty, the kind decides.
  std::optional<bool> expand_palette;
  /// Where a large image is kept while it is turned upright. Empty for the system's own folder.
  std::filesystem::path spool_folder;
  /// Of the run. The smaller it is, the sooner a TIFF's strips are streamed.
  std::int64_t host_budget_bytes = 256 * mib;
  /// If it is given, these are the only ones of libvips' untrusted loaders that may run: "jxl".
  std::optional<std::vector<std::string>> allowed_loaders;

  /// Whether an image of the kind `implied`, unless the job says otherwise, gives palette colours.
  bool expands_palette(ImageKind implied = ImageKind::picture) const {
    return expand_palette.value_or(kind.value_or(implied) == ImageKind::picture);
  }
};

}  // namespace millrace
