#include "formats/metadata/selection.hpp"

#include <tiff.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/text.hpp"
#include "formats/metadata/exif_writer.hpp"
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
  return exif.empty() ? Blob() : Blob(serialise_exif(std::move(exif)));
}

/// Drones and phones state their position in namespaces of their own, so the name decides.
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
  // The text cannot be read without its character set, 1:90, and each record's version.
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

}  // namespace

void keep_only(Metadata& metadata, const KeptMetadata& kept) {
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

}  // namespace millrace::formats
