#include <cmath>

#include "core/units.hpp"
#include "io/metadata/bytes.hpp"
#include "io/metadata/exif.hpp"
#include "io/metadata/iptc.hpp"
#include "io/metadata/xmp.hpp"
#include "io/vips/embedding.hpp"
#include "io/vips/inspection.hpp"

namespace millrace::io::vips {
namespace {

using namespace std::string_view_literals;

/// A segment is its marker, its length and its content.
constexpr std::size_t most_segment_bytes = 65'533;
constexpr std::string_view jfif_signature = "JFIF\0"sv;
constexpr std::string_view xmp_signature = "http://ns.adobe.com/xap/1.0/\0"sv;
constexpr std::string_view extended_xmp_signature = "http://ns.adobe.com/xmp/extension/";
constexpr std::string_view profile_signature = "ICC_PROFILE\0"sv;
/// Each part of a profile says which it is, and of how many.
constexpr std::size_t profile_part_bytes = most_segment_bytes - profile_signature.size() - 2;
constexpr std::size_t most_profile_bytes = 255 * profile_part_bytes;

/// JFIF numbers the units from 0.
void read_jfif(std::string_view content, Metadata& metadata) {
  const std::uint64_t unit = unpack(part_of(content, 7, 1)) + 1;
  const auto across = static_cast<double>(unpack(part_of(content, 8, 2)));
  const auto down = static_cast<double>(unpack(part_of(content, 10, 2)));
  if (unit <= 3 && (unit > 1 || across != down)) {
    metadata.set_resolution({across, down, static_cast<ResolutionUnit>(unit)});
  }
}

/// Empty if the content is too long.
std::string application_segment(int number, std::string_view content) {
  if (content.size() > most_segment_bytes) {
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

/// JFIF is for grey and YCbCr alone, and holds only whole numbers.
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
  if (!info.metadata.xmp.empty()) {
    all.push_back({"XMP", 1, std::string(xmp_signature) + current_xmp(info)});
  }
  if (!info.metadata.iptc.empty()) {
    all.push_back({"IPTC", 13, photoshop_segment(info.metadata.iptc)});
  }
  return all;
}

std::string profile_segments(std::string_view profile) {
  const std::int64_t parts = divide_up(std::ssize(profile), profile_part_bytes);
  std::string segments;
  for (std::int64_t part = 0; part < parts && profile.size() <= most_profile_bytes; ++part) {
    segments += application_segment(
        2, fmt::format("{}{}{}{}", profile_signature, pack(part + 1, 1), pack(parts, 1),
                       profile.substr(part * profile_part_bytes, profile_part_bytes)));
  }
  return segments;
}

}  // namespace

Inspection inspect_jpeg(const File& file) {
  constexpr int most_segments = 1000;
  Inspection found;
  std::int64_t offset = 2;
  for (int segment = 0; segment < most_segments; ++segment) {
    const std::string start = file.peek(offset, 64);
    const std::string_view marker = part_of(start, 0, 2);
    const std::string_view content = part_of(start, 4);
    if (marker == "\xFF\xC0" || marker == "\xFF\xC1" || marker == "\xFF\xC2") {
      // libjpeg allocates all of a progressive image before it finds the data missing. These
      // frames have Huffman codes, which take at least a bit for each block of 8x8.
      const Size size{big_endian_at(file, offset + 7, 2), big_endian_at(file, offset + 5, 2)};
      if (size.area() / (8 * 64) > file.size_bytes()) {
        fail_too_many_pixels(file, size);
      }
    } else if (marker == "\xFF\xE0" && content.starts_with(jfif_signature)) {
      read_jfif(content, found.metadata);
    } else if (marker == "\xFF\xE1" && content.starts_with(extended_xmp_signature)) {
      found.unread_metadata = {"extended XMP"};
    } else if (!marker.starts_with('\xFF') || marker == "\xFF\xFF" || marker == "\xFF\xDA") {
      break;  // All else is for libjpeg to judge.
    }
    offset += 2 + static_cast<std::int64_t>(unpack(part_of(start, 2, 2)));
  }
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
  const auto check = [&](const char* name, std::size_t bytes, std::size_t most_bytes) {
    if (bytes > most_bytes) {
      names.push_back(
          fmt::format("{} of {}", name, format_bytes(static_cast<std::int64_t>(bytes))));
    }
  };
  for (const Application& application : applications_of(info)) {
    check(application.name, application.content.size(), most_segment_bytes);
  }
  check("ICC profile", info.icc_profile.size(), most_profile_bytes);
  return names;
}

}  // namespace millrace::io::vips
