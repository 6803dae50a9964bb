#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"

namespace millrace {

/// The input keys that say how a file is read.
struct ReadOptions {
  int level = 0;  ///< Of a pyramid; 0 is the full size.
  bool orient = true;
  bool expand_palette = true;
  /// Where a large image is kept while it is turned upright. Empty for the system's own folder.
  std::filesystem::path spool_folder;
  /// Of the run. The smaller it is, the sooner a TIFF's strips are streamed.
  std::int64_t host_budget_bytes = 256 * mib;
  /// If it is given, these are the only ones of libvips' untrusted loaders that may run: "jxl".
  std::optional<std::vector<std::string>> allowed_loaders;
};

}  // namespace millrace
