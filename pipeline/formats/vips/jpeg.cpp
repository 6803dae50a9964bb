#include <cmath>
#include <map>

#include "core/units.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/metadata/exif.hpp"
#include "formats/metadata/iptc.hpp"
#include "formats/metadata/selection.hpp"
#include "formats/metadata/xmp.hpp"
#include "formats/vips/embedding.hpp"
#include "formats/vips/inspection.hpp"
#include "storage/file.hpp"

namespace millrace::formats::vips {
namespace {

using namespace std::string_view_literals;

/// The limit on the content of a segment, whose 16-bit length also counts itself.
constexpr std::size_t max_segment_bytes = 65'533;
constexpr std::string_view jfif_signature = "JFIF\0"sv;
constexpr std::string_view xmp_signature = "http://ns.adobe.com/xap/1.0/\0"sv;
constexpr std::string_view extended_xmp_signature = "http://ns.adobe.com/xmp/extension/\0"sv;
/// A piece of extended XMP starts with the packet's identifier, its length and the piece's offset.
constexpr std::size_t extended_id_bytes = 32;
constexpr std::size_t extended_header_bytes = extended_xmp_signature.size() + extended_id_bytes + 8;
constexpr std::string_view profile_signature = "ICC_PROFILE\0"sv;
/// Each piece of a profile starts with its number and the count of pieces.
constexpr std::size_t profile_piece_bytes = max_segment_bytes - profile_signature.size() - 2;
constexpr std::size_t max_profile_bytes = 255 * profile_piece_bytes;

/// JFIF numbers the units from 0.
void read_jfif(std::string_view content, Metadata& metadata) {
  ByteReader fields(part_of(content, 7));
  const std::int64_t unit = fields.number(1) + 1;
  const auto across = fields.number<double>(2);
  const auto down = fields.number<double>(2);
  if (unit <= 3 && (unit > 1 || across != down)) {
    metadata.set_resolution({across, down, static_cast<ResolutionUnit>(unit)});
  }
}

/// Makes an APPn segment, or returns an empty string if the content is too long.
std::string application_segment(int number, std::string_view content) {
  if (content.size() > max_segment_bytes) {
    return {};
  }
  return (pack(0xFFE0 + number, 2) + pack(content.size() + 2, 2)).append(content);
}

bool is_jfif_density(double value) {
  return value >= 1 && value <= 65'535;
}

std::string jfif_segment(const std::optional<Resolution>& stated) {
  const bool fits = stated && is_jfif_density(stated->across) && is_jfif_density(stated->down);
  const Resolution resolution = fits ? *stated : Resolution{1, 1, ResolutionUnit::none};
  return application_segment(0, fmt::format("{}\x01\x01{}{}{}{}", jfif_signature,
                                            pack(static_cast<int>(resolution.unit) - 1, 1),
                                            pack(std::llround(resolution.across), 2),
                                            pack(std::llround(resolution.down), 2), pack(0, 2)));
}

/// JFIF can state the resolution only of grey and YCbCr images, and only in whole numbers.
bool needs_exif_for_resolution(const ImageInfo& info) {
  const auto is_exact = [](double value) {
    return is_jfif_density(value) && std::abs(value - std::round(value)) < 1e-6;
  };
  const std::optional<Resolution> stated = info.metadata.stated_resolution();
  return info.colour == Colour::cmyk || !stated || !is_exact(stated->across) ||
         !is_exact(stated->down);
}

struct Application {
  const char* name;
  int number;
  std::string content;
};

std::vector<Application> applications_of(const ImageInfo& info) {
  std::vector<Application> all;
  if (const std::string exif = exif_block(info, needs_exif_for_resolution(info)); !exif.empty()) {
    all.push_back({"EXIF", 1, std::string(exif_signature) + exif});
  }
  const JpegXmp xmp = current_jpeg_xmp(info, max_segment_bytes - xmp_signature.size());
  if (!xmp.standard.empty()) {
    all.push_back({"XMP", 1, std::string(xmp_signature) + xmp.standard});
  }
  constexpr std::size_t piece_bytes = max_segment_bytes - extended_header_bytes;
  for (std::size_t offset = 0; offset < xmp.extended.size(); offset += piece_bytes) {
    all.push_back({"XMP", 1,
                   fmt::format("{}{}{}{}{}", extended_xmp_signature, xmp.extended_id,
                               pack(xmp.extended.size(), 4), pack(offset, 4),
                               part_of(xmp.extended, offset, piece_bytes))});
  }
  if (const Blob iptc = current_iptc(info.metadata); !iptc.empty()) {
    all.push_back({"IPTC", 13, photoshop_segment(iptc)});
  }
  return all;
}

std::string profile_segments(std::string_view profile) {
  const std::int64_t pieces = divide_up(std::ssize(profile), profile_piece_bytes);
  std::string segments;
  for (std::int64_t piece = 0; piece < pieces && profile.size() <= max_profile_bytes; ++piece) {
    segments += application_segment(
        2, fmt::format("{}{}{}{}", profile_signature, pack(piece + 1, 1), pack(pieces, 1),
                       profile.substr(piece * profile_piece_bytes, profile_piece_bytes)));
  }
  return segments;
}

/// Gathers the pieces of extended XMP, which may come in any order.
class ExtendedXmp {
 public:
  void add(std::string_view content) {
    ByteReader fields(content.substr(extended_xmp_signature.size()));
    Packet& packet = packets_[std::string(fields.take(extended_id_bytes))];
    packet.bytes = fields.number(4);
    const std::int64_t offset = fields.number(4);
    packet.pieces[offset] = fields.rest();
  }

  /// Takes the packet that the standard one names, or the first if it names none of them.
  void join(Inspection& found) const {
    if (packets_.empty()) {
      return;
    }
    const auto named = packets_.find(xmp_value(found.metadata.xmp.text(), extended_xmp_link));
    const Packet& packet = (named == packets_.end() ? packets_.begin() : named)->second;
    std::string whole;
    for (const auto& [offset, piece] : packet.pieces) {
      whole += offset == whole.size() ? piece : "";
    }
    if (whole.size() == packet.bytes) {
      found.metadata.extended_xmp = Blob(whole);
    } else {
      found.unread_metadata.emplace_back("damaged extended XMP");
    }
  }

 private:
  struct Packet {
    std::uint64_t bytes = 0;
    std::map<std::uint64_t, std::string> pieces;  ///< The pieces by their offsets.
  };

  std::map<std::string, Packet> packets_;
};

/// The code of the next marker that has content, or ByteStream::end. Like libjpeg, it passes over
/// stray bytes.
int next_segment_marker(storage::ByteStream& bytes) {
  for (int before = 0, byte = bytes.next(); byte != storage::ByteStream::end;
       before = std::exchange(byte, bytes.next())) {
    const bool stands_alone = byte <= 1 || (byte >= 0xD0 && byte <= 0xD8);
    if (before == 0xFF && byte != 0xFF && !stands_alone) {
      return byte;
    }
  }
  return storage::ByteStream::end;
}

/// Markers 0xC0 to 0xCF start a frame, except for three that hold tables or are reserved.
bool starts_frame(int marker) {
  return marker >= 0xC0 && marker <= 0xCF && marker != 0xC4 && marker != 0xC8 && marker != 0xCC;
}

[[noreturn]] void refuse_jpeg_process(const storage::File& file, std::string_view process) {
  file.fail("{} is not supported; convert it with `ffmpeg -i IN OUT.png`", process);
}

void check_frame(const storage::File& file, int marker, std::string_view content) {
  if ((marker & 3) == 3) {
    refuse_jpeg_process(file, "lossless JPEG");
  } else if ((marker & 4) != 0) {
    refuse_jpeg_process(file, "hierarchical JPEG");
  } else if (content.starts_with('\x0C')) {
    refuse_jpeg_process(file, "12-bit JPEG");
  }
  // libjpeg allocates all of a progressive image before it finds the data missing. Huffman codes
  // take at least a bit for each block of 8x8.
  ByteReader fields(part_of(content, 1));
  const Size size = Size{fields.number(2), fields.number(2)}.transposed();
  if (const bool is_huffman = marker < 0xC8;
      is_huffman && size.area() / (8 * 64) > file.size_bytes()) {
    fail_too_many_pixels(file, size);
  }
}

}  // namespace

Inspection inspect_jpeg(const storage::File& file) {
  constexpr int start_of_scan = 0xDA;
  constexpr int end_of_image = 0xD9;
  constexpr int jpeg_ls_frame = 0xF7;
  Inspection found;
  ExtendedXmp extended;
  storage::ByteStream bytes(file, 2);
  for (int marker = next_segment_marker(bytes);
       marker != storage::ByteStream::end && marker != start_of_scan && marker != end_of_image;
       marker = next_segment_marker(bytes)) {
    const std::string start = file.peek(bytes.position(), 64);
    ByteReader fields(start);
    const std::int64_t length = std::max<std::int64_t>(fields.number(2), 2);
    const std::string_view content = fields.take(length - 2);
    const auto whole_content = [&] { return file.peek(bytes.position() + 2, length - 2); };
    if (starts_frame(marker)) {
      check_frame(file, marker, content);
    } else if (marker == jpeg_ls_frame) {
      refuse_jpeg_process(file, "JPEG-LS, a lossless kind of JPEG,");
    } else if (marker == 0xE0 && content.starts_with(jfif_signature)) {
      read_jfif(content, found.metadata);
    } else if (marker == 0xE1 && content.starts_with(xmp_signature) && found.metadata.xmp.empty()) {
      found.metadata.xmp = Blob(part_of(whole_content(), xmp_signature.size()));
    } else if (marker == 0xE1 && content.starts_with(extended_xmp_signature)) {
      extended.add(whole_content());
    }
    bytes.skip(length);
  }
  extended.join(found);
  return found;
}

std::string embed_in_jpeg(std::string_view start, const ImageInfo& info) {
  std::string bytes(start.substr(0, 2));
  if (info.colour != Colour::cmyk) {
    bytes += jfif_segment(info.metadata.stated_resolution());
  }
  for (const Application& application : applications_of(info)) {
    bytes += application_segment(application.number, application.content);
  }
  return bytes.append(profile_segments(info.icc_profile.text())).append(start.substr(2));
}

std::vector<std::string> too_long_for_jpeg(const ImageInfo& info) {
  std::vector<std::string> names;
  const auto check = [&](const char* name, std::size_t bytes, std::size_t max_bytes) {
    if (bytes > max_bytes) {
      names.push_back(
          fmt::format("{} of {}", name, format_bytes(static_cast<std::int64_t>(bytes))));
    }
  };
  for (const Application& application : applications_of(info)) {
    check(application.name, application.content.size(), max_segment_bytes);
  }
  check("ICC profile", info.icc_profile.size(), max_profile_bytes);
  return names;
}

}  // namespace millrace::formats::vips
