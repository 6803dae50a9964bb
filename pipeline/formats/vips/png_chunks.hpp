#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "formats/vips/inspection.hpp"
#include "storage/file.hpp"

namespace millrace::formats::vips {

constexpr std::string_view png_signature = "\x89PNG\r\n\x1a\n";

/// Where a chunk lies in a PNG.
struct ChunkPlace {
  std::string type;
  std::int64_t offset = 0;  ///< Of its length, which comes first.
  std::int64_t length = 0;  ///< Of its content.

  /// Nothing if the chunk is cut off, or its checksum is wrong.
  std::optional<std::string> content(const storage::File& file) const;
};

/// Visits the chunks up to IEND, or up to the end of the file.
void for_each_png_chunk(const storage::File& file,
                        const std::function<void(const ChunkPlace&)>& visit);

/// Counts the frames of an animated PNG, and refuses one that lacks some.
void inspect_png_frames(const storage::File& file, Size size, Inspection& found);

}  // namespace millrace::formats::vips
