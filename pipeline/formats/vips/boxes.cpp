#include "formats/vips/boxes.hpp"

#include <algorithm>

#include "core/units.hpp"
#include "formats/metadata/bytes.hpp"

namespace millrace::formats::vips {

std::string Box::content(const storage::File& file, std::int64_t skipped_bytes) const {
  return file.peek(offset + skipped_bytes,
                   std::clamp<std::int64_t>(bytes - skipped_bytes, 0, 16 * mib));
}

std::vector<Box> read_boxes(const storage::File& file, std::int64_t offset, std::int64_t bytes) {
  constexpr std::size_t most_boxes = 1000;
  const std::int64_t end = offset + bytes;
  std::vector<Box> boxes;
  while (offset + 8 <= end && boxes.size() < most_boxes) {
    // A length of 0 means all the rest, and 1 that a wider one follows the type.
    const std::string frame = file.peek(offset, 16);
    const std::uint64_t stated = unpack(part_of(frame, 0, 4));
    const std::int64_t frame_bytes = stated == 1 ? 16 : 8;
    const auto rest = static_cast<std::uint64_t>(end - offset);
    const auto length = static_cast<std::int64_t>(
        stated == 0 ? rest : std::min(rest, stated == 1 ? unpack(part_of(frame, 8)) : stated));
    if (length < frame_bytes) {
      break;
    }
    boxes.push_back(
        {std::string(part_of(frame, 4, 4)), offset + frame_bytes, length - frame_bytes});
    offset += length;
  }
  return boxes;
}

}  // namespace millrace::formats::vips
