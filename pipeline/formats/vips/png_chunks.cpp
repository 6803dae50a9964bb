#include "formats/vips/png_chunks.hpp"

#include <libdeflate.h>

#include "formats/metadata/bytes.hpp"
#include "formats/vips/embedding.hpp"

namespace millrace::formats::vips {
namespace {

/// A chunk is its length, its type, its content and a checksum of the last two.
constexpr std::int64_t chunk_frame_bytes = 12;

}  // namespace

std::optional<std::string> ChunkPlace::content(const storage::File& file) const {
  if (offset + chunk_frame_bytes + length > file.size_bytes()) {
    return std::nullopt;
  }
  const std::string checked = file.peek(offset + 4, 4 + length);
  if (pack(libdeflate_crc32(0, checked.data(), checked.size()), 4) !=
      file.peek(offset + 8 + length, 4)) {
    return std::nullopt;
  }
  return checked.substr(4);
}

void for_each_png_chunk(const storage::File& file,
                        const std::function<void(const ChunkPlace&)>& visit) {
  constexpr int most_chunks = 4'000'000;
  const std::int64_t file_bytes = file.size_bytes();
  std::int64_t offset = std::ssize(png_signature);
  for (int count = 0; count < most_chunks && offset + 8 <= file_bytes; ++count) {
    const std::string frame = file.peek(offset, 8);
    const ChunkPlace chunk{std::string(part_of(frame, 4)), offset,
                           static_cast<std::int64_t>(unpack(part_of(frame, 0, 4)))};
    visit(chunk);
    offset = chunk.type == "IEND" ? file_bytes : offset + chunk_frame_bytes + chunk.length;
  }
}

std::string png_chunk(std::string_view type, std::string_view content) {
  std::string chunk;
  chunk.reserve(content.size() + chunk_frame_bytes);
  chunk.append(pack(content.size(), 4)).append(type).append(content);
  chunk += pack(libdeflate_crc32(0, &chunk[4], chunk.size() - 4), 4);
  return chunk;
}

}  // namespace millrace::formats::vips
