#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "storage/file.hpp"

// HEIF, JPEG 2000 and JPEG XL files are a run of boxes.
namespace millrace::formats::vips {

struct Box {
  std::string type;
  std::int64_t offset = 0;  ///< Of its content.
  std::int64_t bytes = 0;

  /// From `skipped_bytes` on, and no more than metadata ever takes.
  std::string content(const storage::File& file, std::int64_t skipped_bytes = 0) const;
};

/// Those in the stretch, up to the first that is damaged. The last may have been cut short.
std::vector<Box> read_boxes(const storage::File& file, std::int64_t offset, std::int64_t bytes);

}  // namespace millrace::formats::vips
