#include <brotli/decode.h>

#include <array>
#include <utility>

#include "core/units.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/vips/boxes.hpp"
#include "formats/vips/inspection.hpp"

namespace millrace::formats::vips {
namespace {

[[noreturn]] void refuse_jpeg_xl(const storage::File& file, const std::string& feature) {
  file.fail("JPEG XL with {} is not supported; convert it with `djxl IN OUT.png`", feature);
}

/// The fields at the start of a codestream. Past its end, every bit is 0.
class JxlHeader {
 public:
  /// One of the four ways in which a number may be coded: `base` plus so many bits.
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

/// libvips asks for no channel but one of alpha, and does not say if that is associated.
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

/// libvips takes one frame for the whole, and stretches other depths to 8 or 16 bits.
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

/// Empty if the stream is damaged, or holds more than metadata ever takes.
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
