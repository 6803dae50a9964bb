#include <brotli/decode.h>

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "core/units.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/metadata/profiles.hpp"
#include "formats/vips/inspection.hpp"

namespace millrace::formats::vips {
namespace {

/// Some boxes begin with a version and flags.
constexpr std::int64_t version_and_flags_bytes = 4;

/// Returns an empty box if there is none of that type.
Box first_box(const std::vector<Box>& boxes, std::string_view type) {
  const auto found = std::ranges::find(boxes, type, &Box::type);
  return found == boxes.end() ? Box() : *found;
}

std::vector<Box> boxes_in(const storage::File& file, const Box& parent,
                          std::int64_t skipped_bytes = 0) {
  return read_boxes(file, parent.offset + skipped_bytes, parent.bytes - skipped_bytes);
}

/// The indices, counted from 1, of the properties that an ipma box assigns to an item.
std::vector<std::uint64_t> property_numbers(std::string_view ipma, std::uint64_t item) {
  ByteReader fields(ipma);
  const std::size_t item_bytes = fields.number(1) == 0 ? 2 : 4;
  const bool has_wide_numbers = (fields.number(3) & 1) != 0;
  std::vector<std::uint64_t> numbers;
  for (std::int64_t entries = fields.number(4); entries > 0 && !fields.rest().empty(); --entries) {
    const bool is_wanted = fields.number<std::uint64_t>(item_bytes) == item;
    for (std::int64_t count = fields.number(1); count > 0; --count) {
      // The top bit says whether the property is essential.
      const std::uint64_t number =
          has_wide_numbers ? fields.number(2) & 0x7FFF : fields.number(1) & 0x7F;
      if (is_wanted) {
        numbers.push_back(number);
      }
    }
  }
  return numbers;
}

/// The colr boxes of the primary image. A grid may leave them to its tiles.
std::vector<Box> primary_colour_boxes(const storage::File& file, const std::vector<Box>& meta) {
  const std::vector<Box> lists = boxes_in(file, first_box(meta, "iprp"));
  const std::vector<Box> properties = boxes_in(file, first_box(lists, "ipco"));
  const std::uint64_t primary =
      unpack(part_of(first_box(meta, "pitm").content(file), version_and_flags_bytes, 4));
  std::vector<Box> found;
  for (const std::uint64_t number :
       property_numbers(first_box(lists, "ipma").content(file), primary)) {
    if (number >= 1 && number <= properties.size() && properties[number - 1].type == "colr") {
      found.push_back(properties[number - 1]);
    }
  }
  return found.empty() ? std::vector{first_box(properties, "colr")} : found;
}

[[noreturn]] void refuse_jpeg_xl(const storage::File& file, const std::string& feature) {
  file.fail("JPEG XL with {} is not supported; convert it with `djxl IN OUT.png`", feature);
}

/// Reads the bit fields at the start of a JPEG XL codestream. Past the end, every bit is 0.
class JxlHeader {
 public:
  /// One of the four ways in which a number may be coded: `base` plus a field of `bits` bits.
  struct Range {
    std::uint64_t base = 0;
    int bits = 0;
  };

  explicit JxlHeader(std::string bytes) : bytes_(std::move(bytes)) {}

  std::uint64_t bits(int count) {
    const std::uint64_t window = unpack(part_of(bytes_, next_bit_ / 8, 8), std::endian::little);
    const std::uint64_t value = (window >> next_bit_ % 8) & ((std::uint64_t{1} << count) - 1);
    next_bit_ += count;
    return value;
  }
  bool flag() { return bits(1) != 0; }
  std::uint64_t number(const std::array<Range, 4>& ranges) {
    const Range range = ranges.at(bits(2));
    return range.base + bits(range.bits);
  }

  void skip_size() {
    const bool is_small = flag();
    const auto skip_side = [&] {
      return is_small ? bits(5) : number({{{1, 9}, {1, 13}, {1, 18}, {1, 30}}});
    };
    skip_side();
    if (const bool has_common_aspect = bits(3) != 0; !has_common_aspect) {
      skip_side();
    }
  }

  /// The bits of an integer sample, or 0 for floating point.
  std::uint64_t depth() {
    if (!flag()) {
      return number({{{8}, {10}, {12}, {1, 6}}});
    }
    number({{{32}, {16}, {24}, {1, 6}}});
    bits(4);
    return 0;
  }

 private:
  std::string bytes_;
  std::uint64_t next_bit_ = 0;
};

/// Refuses extra channels that libvips would lose. It loads only alpha, and does not report whether
/// that is associated.
void check_extra_channels(const storage::File& file, JxlHeader& header) {
  const std::uint64_t count = header.number({{{0}, {1}, {2, 4}, {1, 12}}});
  if (count == 0 || (count == 1 && header.flag())) {
    return;
  }
  if (count > 1 || header.number({{{0}, {1}, {2, 4}, {18, 6}}}) != 0) {
    refuse_jpeg_xl(file, "channels besides colour and alpha");
  }
  header.depth();
  header.number({{{0}, {3}, {4}, {1, 3}}});
  const std::uint64_t name_bytes = header.number({{{0}, {0, 4}, {16, 5}, {48, 10}}});
  for (std::uint64_t byte = 0; byte < name_bytes; ++byte) {
    header.bits(8);
  }
  if (header.flag()) {
    refuse_jpeg_xl(file, "associated alpha");
  }
}

/// Refuses an animation, of which libvips would load one frame, and finds the depth, which libvips
/// stretches to 8 or 16 bits.
void check_codestream(const storage::File& file, std::int64_t offset, Inspection& found) {
  JxlHeader header(file.peek(offset + 2, 2048));
  header.skip_size();
  if (const bool is_all_default = header.flag(); is_all_default) {
    return;
  }
  if (const bool has_extra_fields = header.flag(); has_extra_fields) {
    header.bits(3);  // The orientation.
    if (const bool has_display_size = header.flag(); has_display_size) {
      header.skip_size();
    }
    if (header.bits(2) != 0) {
      refuse_jpeg_xl(file, "an animation or a preview");
    }
  }
  if (const std::uint64_t bits = header.depth(); bits > 16) {
    refuse_jpeg_xl(file, fmt::format("{}-bit samples", bits));
  } else if (bits % 8 != 0) {
    found.depth = Depth::stretched(static_cast<int>(bits));
  }
  header.flag();  // A hint about buffers.
  check_extra_channels(file, header);
}

/// Returns an empty string if the stream is damaged, or decodes to more than 16 MiB.
std::string brotli_decoded(std::string_view stream) {
  std::string bytes;
  for (const std::int64_t room_bytes : {256 * kib, 16 * mib}) {
    auto count = static_cast<std::size_t>(room_bytes);
    bytes.resize(count);
    if (BrotliDecoderDecompress(stream.size(), reinterpret_cast<const std::uint8_t*>(stream.data()),
                                &count, reinterpret_cast<std::uint8_t*>(bytes.data())) ==
        BROTLI_DECODER_RESULT_SUCCESS) {
      return bytes.substr(0, count);
    }
  }
  return {};
}

void read_jxl_metadata(const storage::File& file, const Box& box, Inspection& found) {
  const bool is_compressed = box.type == "brob";
  const std::string type = is_compressed ? file.peek(box.offset, 4) : box.type;
  Blob& kept = type == "Exif" ? found.metadata.exif : found.metadata.xmp;
  if ((type != "Exif" && type != "xml ") || !kept.empty()) {
    return;
  }
  const std::string content =
      is_compressed ? brotli_decoded(box.content(file, 4)) : box.content(file);
  if (content.empty()) {
    found.unread_metadata = {"damaged EXIF or XMP"};
  }
  // EXIF starts with the count of further bytes before its TIFF header.
  kept = Blob(part_of(content, type == "Exif" ? 4 + unpack(part_of(content, 0, 4)) : 0));
}

}  // namespace

std::string Box::content(const storage::File& file, std::int64_t skipped_bytes) const {
  return file.peek(offset + skipped_bytes,
                   std::clamp<std::int64_t>(bytes - skipped_bytes, 0, 16 * mib));
}

std::vector<Box> read_boxes(const storage::File& file, std::int64_t offset, std::int64_t bytes) {
  constexpr std::size_t max_boxes = 1000;
  const std::int64_t end = offset + bytes;
  std::vector<Box> boxes;
  while (offset + 8 <= end && boxes.size() < max_boxes) {
    // A length of 0 means the rest of the range, and 1 means that a 64-bit length follows the type.
    const std::string frame = file.peek(offset, 16);
    ByteReader fields(frame);
    const auto stated = fields.number<std::uint64_t>(4);
    const std::string_view type = fields.take(4);
    const std::int64_t frame_bytes = stated == 1 ? 16 : 8;
    const auto rest = static_cast<std::uint64_t>(end - offset);
    const auto length = static_cast<std::int64_t>(
        stated == 0 ? rest : std::min(rest, stated == 1 ? unpack(fields.rest()) : stated));
    if (length < frame_bytes) {
      break;
    }
    boxes.push_back({std::string(type), offset + frame_bytes, length - frame_bytes});
    offset += length;
  }
  return boxes;
}

// libvips reads an ICC profile, but ignores colours that are declared by code points, and does not
// report premultiplied alpha.
Inspection inspect_heif(const storage::File& file) {
  const std::vector<Box> meta = boxes_in(
      file, first_box(read_boxes(file, 0, file.size_bytes()), "meta"), version_and_flags_bytes);
  Inspection found;
  found.has_associated_alpha =
      !first_box(boxes_in(file, first_box(meta, "iref"), version_and_flags_bytes), "prem")
           .type.empty();
  for (const Box& box : primary_colour_boxes(file, meta)) {
    const std::string content = box.content(file);
    ByteReader fields(content);
    if (fields.take(4) != "nclx") {
      found.make_profile = nullptr;
      break;
    }
    // libheif has already undone the matrix and the range that follow these two numbers.
    found.make_profile = std::bind_front(profile_for_codes,
                                         ColourCodes{fields.number<int>(2), fields.number<int>(2)});
  }
  return found;
}

Inspection inspect_jpeg_xl(const storage::File& file) {
  Inspection found;
  std::optional<std::int64_t> codestream;
  const bool is_bare = file.peek(0, 1) == "\xFF";
  for (const Box& box : read_boxes(file, 0, is_bare ? 0 : file.size_bytes())) {
    if ((box.type == "jxlc" || box.type == "jxlp") && !codestream) {
      codestream = box.offset + (box.type == "jxlp" ? 4 : 0);
    } else {
      read_jxl_metadata(file, box, found);
    }
  }
  check_codestream(file, codestream.value_or(0), found);
  return found;
}

}  // namespace millrace::formats::vips
