#include "formats/metadata/selection.hpp"

#include <tiff.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/text.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/metadata/exif.hpp"
#include "formats/metadata/iptc.hpp"
#include "formats/metadata/xmp.hpp"

namespace millrace::formats {
namespace {

using namespace std::string_view_literals;

Blob selected_exif(const Blob& block, const KeptMetadata& kept) {
  constexpr std::uint16_t windows_author_tag = 40093;
  Exif exif = parse_exif(block);
  if (!kept.gps) {
    exif.gps.clear();
  }
  if (!kept.exif) {
    exif.photo.clear();
    exif.interoperability.clear();
    std::erase_if(exif.image, [&](const auto& entry) {
      const std::uint16_t tag = entry.first;
      return !kept.copyright ||
             (tag != TIFFTAG_ARTIST && tag != TIFFTAG_COPYRIGHT && tag != windows_author_tag);
    });
  }
  return exif.empty() ? Blob() : Blob(serialise_exif(exif));
}

/// Whether a property states a position. Drones and phones use namespaces of their own for that, so
/// only the local name decides.
bool is_xmp_position(const XmpProperty& property) {
  const std::string name = lower_case(std::string(property.local_name()));
  return std::ranges::any_of(
      std::array{"gps"sv, "latitude"sv, "longitude"sv, "longtitude"sv, "altitude"sv, "targetlat"sv,
                 "targetlon"sv},
      [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

bool is_xmp_copyright(const XmpProperty& property) {
  constexpr std::array names{"dc:creator"sv, "dc:rights"sv, "tiff:Artist"sv, "tiff:Copyright"sv};
  return std::ranges::count(names, property.name) > 0;
}

void select_xmp(Metadata& metadata, const KeptMetadata& kept) {
  if (!kept.xmp && !kept.gps && !kept.copyright) {
    metadata.xmp = metadata.extended_xmp = {};
  } else if (!kept.xmp || !kept.gps) {
    remove_xmp_properties(metadata, [&](const XmpProperty& property) {
      if (is_xmp_position(property)) {
        return !kept.gps;
      }
      return !kept.xmp && property.is_top_level() &&
             !(kept.copyright && is_xmp_copyright(property));
    });
  }
}

Blob iptc_copyright(const Blob& records) {
  const auto is_other = [](int record, int dataset) {
    constexpr int author = 80;
    constexpr int notice = 116;
    return record != 2 || (dataset != author && dataset != notice);
  };
  if (without_iptc_datasets(records, is_other).empty() || !records.text().starts_with('\x1C')) {
    return {};
  }
  // The text cannot be decoded without its character set (dataset 1:90) and each record's version.
  return without_iptc_datasets(records, [&](int record, int dataset) {
    const bool is_needed = (record <= 2 && dataset == 0) || (record == 1 && dataset == 90);
    return !is_needed && is_other(record, dataset);
  });
}

PngChunks selected_png_chunks(PngChunks chunks, const KeptMetadata& kept) {
  std::erase_if(chunks.text, [&](const PngChunk& chunk) {
    const std::string_view text = chunk.content.text();
    const std::string keyword = lower_case(std::string(text.substr(0, text.find('\0'))));
    return !kept.others && !(kept.copyright && (keyword == "author" || keyword == "copyright"));
  });
  if (!kept.icc) {
    chunks.colour.clear();
    chunks.colour_profile = {};
  }
  return chunks;
}

using namespace std::string_view_literals;

/// How a JPEG, a PNG, a GIF, a WebP, a TIFF of each byte order and a JPEG 2000 begin in base64.
constexpr std::array base64_picture_starts{"/9j/"sv,  "iVBORw0KGgo"sv, "R0lGOD"sv,     "UklGR"sv,
                                           "SUkqA"sv, "TU0AK"sv,       "AAAADGpQICA"sv};

bool is_xmp_preview(const XmpProperty& property) {
  const auto name_starts = [&](std::string_view start) { return property.name.starts_with(start); };
  const auto value_starts = [&](std::string_view start) {
    return property.value.starts_with(start);
  };
  return property.local_name() == "Thumbnails" || name_starts("xmpGImg:") ||
         name_starts("GImage:") || name_starts("GDepth:") ||
         std::ranges::any_of(base64_picture_starts, value_starts);
}

Blob iptc_without_previews(const Blob& records) {
  return without_iptc_datasets(records, [](int record, int dataset) {
    // Datasets 2:200 to 2:202 hold the preview, and records from 7 on describe an embedded object.
    return (record == 2 && dataset >= 200 && dataset <= 202) || record >= 7;
  });
}

/// Finds the start of the first JPEG in `bytes`, even if a camera has overwritten its first byte.
std::size_t find_embedded_jpeg(std::string_view bytes) {
  constexpr std::string_view start = "\xD8\xFF";
  for (std::size_t at = bytes.find(start, 1); at != std::string_view::npos;
       at = bytes.find(start, at + 1)) {
    const std::uint64_t marker = unpack(part_of(bytes, at + start.size(), 1));
    if ((bytes[at - 1] == '\xFF' && marker >= 0xC0 && marker != 0xFF) ||
        part_of(bytes, at + start.size(), 3) == "\xDB\0\x84"sv) {
      return at - 1;
    }
  }
  return std::string_view::npos;
}

/// Blanks from `begin` to the end of the last `ending`, or to the end of `bytes` if there is none.
void blank_picture(std::string& bytes, std::size_t begin, std::string_view ending) {
  if (begin != std::string::npos) {
    const std::size_t last = bytes.rfind(ending);
    const std::size_t end =
        last != std::string::npos && last > begin ? last + ending.size() : bytes.size();
    bytes.replace(begin, end - begin, end - begin, '\0');
  }
}

Blob shared_exif(const Blob& own, const std::vector<Blob>& others) {
  Exif exif = parse_exif(own);
  for (const Blob& block : others) {
    const Exif other = parse_exif(block);
    for (Fields Exif::* directory :
         {&Exif::image, &Exif::photo, &Exif::interoperability, &Exif::gps}) {
      const Fields& theirs = other.*directory;
      std::erase_if(exif.*directory, [&](const auto& field) {
        return !theirs.contains(field.first) || theirs.at(field.first).bytes != field.second.bytes;
      });
    }
  }
  return exif.empty() ? Blob() : Blob(serialise_exif(exif));
}

}  // namespace

void keep_only(Metadata& metadata, const KeptMetadata& kept) {
  if (!metadata.other_exifs.empty()) {
    metadata.exif = shared_exif(metadata.exif, std::exchange(metadata.other_exifs, {}));
  }
  if (kept == KeptMetadata{}) {
    return;
  }
  metadata.exif = selected_exif(metadata.exif, kept);
  select_xmp(metadata, kept);
  if (!kept.iptc) {
    metadata.iptc = kept.copyright ? iptc_copyright(metadata.iptc) : Blob();
  }
  metadata.png = selected_png_chunks(std::move(metadata.png), kept);
  if (!kept.others) {
    metadata = {.palette = std::move(metadata.palette),
                .is_min_white = metadata.is_min_white,
                .orientation = kept.exif || kept.xmp ? metadata.orientation : 1,
                .exif = metadata.exif,
                .xmp = metadata.xmp,
                .extended_xmp = metadata.extended_xmp,
                .iptc = metadata.iptc,
                .png = std::move(metadata.png),
                .keeps_previews = metadata.keeps_previews};
  }
}

void blank_previews(Fields& fields) {
  for (auto& [tag, field] : fields) {
    if (const bool holds_bytes = field.count() == field.bytes.size(); holds_bytes) {
      blank_picture(field.bytes, field.bytes.find("\x89PNG\r\n"), "IEND\xAE\x42\x60\x82");
      blank_picture(field.bytes, find_embedded_jpeg(field.bytes), "\xFF\xD9");
    }
  }
}

std::string xmp_without_previews(std::string_view packet) {
  if (std::optional<std::string> rest = without_xmp_properties(packet, is_xmp_preview)) {
    return std::move(*rest);
  }
  // Malformed XML cannot be edited, so all of it goes if it may hold a picture.
  const auto holds = [&](std::string_view text) { return packet.find(text) != std::string::npos; };
  return std::ranges::any_of(base64_picture_starts, holds) || holds("GImg:") || holds("GImage:")
             ? ""
             : std::string(packet);
}

Blob current_iptc(const Metadata& metadata) {
  return metadata.keeps_previews ? metadata.iptc : iptc_without_previews(metadata.iptc);
}

void remove_previews(Metadata& metadata) {
  if (!metadata.exif.empty()) {
    Exif exif = parse_exif(metadata.exif);
    blank_previews(exif.photo);
    metadata.exif = Blob(serialise_exif(exif));
  }
  const std::string_view xmp = metadata.xmp.text();
  const std::string_view extended = metadata.extended_xmp.text();
  if (xmp_without_previews(xmp) != xmp || xmp_without_previews(extended) != extended) {
    remove_xmp_properties(metadata, is_xmp_preview);
  }
  metadata.iptc = iptc_without_previews(metadata.iptc);
}

}  // namespace millrace::formats
