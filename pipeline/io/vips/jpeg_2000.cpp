#include "io/tiff/geo_tags.hpp"
#include "io/vips/boxes.hpp"
#include "io/vips/inspection.hpp"

namespace millrace::io::vips {
namespace {

[[noreturn]] void refuse_jpeg_2000(const File& file, const std::string& feature) {
  file.fail("JPEG 2000 with {} is not supported; convert it with `gdal_translate IN OUT.tif`",
            feature);
}

void read_uuid_box(const File& file, const Box& box, Inspection& found) {
  constexpr std::string_view geo_tiff =
      "\xB1\x4B\xF8\xBD\x08\x3D\x4B\x43\xA5\xAE\x8C\xD7\xD5\xA6\xCE\x03";
  constexpr std::string_view xmp =
      "\xBE\x7A\xCF\xCB\x97\xA9\x42\xE8\x9C\x71\x99\x94\x91\xE3\xAF\xAC";
  const std::string uuid = file.peek(box.offset, 16);
  if (uuid == geo_tiff) {
    const std::string tiff = box.content(file, 16);
    FieldReader reader(tiff);
    if (!tiff::read_geo_tags(reader, reader.first_offset(), found.metadata.georeferencing) ||
        reader.met_damage()) {
      found.unread_metadata.emplace_back("damaged georeferencing");
    }
  } else if (uuid == xmp) {
    found.metadata.xmp = Blob(box.content(file, 16));
  } else if (uuid == "JpgTiffExif->JP2") {
    found.metadata.exif = Blob(box.content(file, 16));
  }
}

void read_header_box(const File& file, const Box& header, Inspection& found) {
  for (const Box& box : read_boxes(file, header.offset, header.bytes)) {
    if (box.type == "pclr") {
      refuse_jpeg_2000(file, "a palette");
    } else if (box.type == "res ") {
      found.unread_metadata.emplace_back("resolution");
    }
  }
}

/// Returns where the codestream begins.
std::int64_t read_jp2_boxes(const File& file, Inspection& found) {
  std::optional<std::int64_t> codestream;
  bool has_gml = false;
  for (const Box& box : read_boxes(file, 0, file.size_bytes())) {
    if (box.type == "jp2c" && !codestream) {
      codestream = box.offset;
    } else if (box.type == "jp2h") {
      read_header_box(file, box, found);
    } else if (box.type == "uuid") {
      read_uuid_box(file, box, found);
    } else if (box.type == "asoc") {
      has_gml = has_gml || file.peek(box.offset + 8, 8) == "gml.data";
    }
  }
  if (!codestream) {
    file.fail("the JPEG 2000 file is cut off or damaged (it has no codestream)");
  }
  if (has_gml && found.metadata.georeferencing.empty()) {
    found.unread_metadata.emplace_back("georeferencing in GML");
  }
  return *codestream;
}

/// libvips guesses what further bands mean, and shifts all bands by the depth of the first.
int checked_depth(const File& file, std::int64_t bands_offset) {
  const std::int64_t bands = big_endian_at(file, bands_offset, 2);
  if (bands != 1 && bands != 3) {
    refuse_jpeg_2000(file, fmt::format("{} bands", bands));
  }
  const std::int64_t depth = big_endian_at(file, bands_offset + 2, 1);
  for (std::int64_t band = 1; band < bands; ++band) {
    if (big_endian_at(file, bands_offset + 2 + 3 * band, 1) != depth) {
      refuse_jpeg_2000(file, "bands of several depths");
    }
  }
  const auto bits = static_cast<int>(depth % 128 + 1);
  const bool is_signed = depth >= 128;
  if (is_signed || bits < 8 || bits > 16) {
    refuse_jpeg_2000(file, fmt::format("{}{}-bit samples", is_signed ? "signed " : "", bits));
  }
  return bits;
}

}  // namespace

Inspection inspect_jpeg_2000(const File& file) {
  Inspection found;
  const std::int64_t start =
      file.peek(0, 4) == jpeg_2000_codestream_start ? 0 : read_jp2_boxes(file, found);
  const auto side_px = [&](std::int64_t end_offset) {
    return big_endian_at(file, end_offset, 4) - big_endian_at(file, end_offset + 8, 4);
  };
  check_size(file, {side_px(start + 8), side_px(start + 12)});
  found.stored_bits = checked_depth(file, start + 40);
  // libvips keeps three rows of tiles.
  found.held_rows = 3 * big_endian_at(file, start + 28, 4);
  return found;
}

}  // namespace millrace::io::vips
