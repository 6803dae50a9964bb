#include "formats/metadata/exif.hpp"

#include <tiff.h>

#include <algorithm>
#include <array>
#include <utility>

#include "formats/metadata/bytes.hpp"
#include "formats/metadata/selection.hpp"
#include "formats/metadata/xmp.hpp"

namespace millrace::formats {
namespace {

using namespace std::string_view_literals;

constexpr auto descriptive_tags = std::to_array<std::uint16_t>({
    TIFFTAG_DOCUMENTNAME,
    TIFFTAG_IMAGEDESCRIPTION,
    TIFFTAG_MAKE,
    TIFFTAG_MODEL,
    TIFFTAG_PAGENAME,
    TIFFTAG_SOFTWARE,
    TIFFTAG_DATETIME,
    TIFFTAG_ARTIST,
    TIFFTAG_HOSTCOMPUTER,
    TIFFTAG_WHITEPOINT,
    TIFFTAG_PRIMARYCHROMATICITIES,
    TIFFTAG_COPYRIGHT,
    // Windows' two ratings, and its title, comment, author, keywords and subject.
    18246,
    18249,
    40091,
    40092,
    40093,
    40094,
    40095,
});

constexpr auto pointer_tags =
    std::to_array<std::uint16_t>({TIFFTAG_EXIFIFD, TIFFTAG_GPSIFD, TIFFTAG_INTEROPERABILITYIFD});

/// Whether an ImageDescription tells programs how the file is laid out, as those of OME, ImageJ,
/// tifffile and slide scanners do. Such a description would be false in an output.
bool describes_layout(std::string_view text) {
  constexpr std::array starts{"<"sv,      "ImageJ="sv, "SCIFIO="sv, "Aperio"sv,
                              "shape="sv, "level="sv,  "state."sv,  "frameNumber"sv};
  constexpr std::array fragments{"<OME"sv, R"("shape":)"sv, "OverlapsXY="sv};
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); }) ||
         std::ranges::any_of(
             fragments, [&](auto fragment) { return text.find(fragment) != std::string::npos; });
}

/// Removes links to other directories and BigTIFF's types, so that the rest suits any EXIF block or
/// classic TIFF.
Fields portable(Fields fields) {
  std::erase_if(fields, [](const auto& entry) {
    return std::ranges::count(pointer_tags, entry.first) > 0 || entry.second.type > TIFF_DOUBLE;
  });
  return fields;
}

Exif read_directories(const Ifd& first) {
  Exif exif{.image = portable(first.fields({descriptive_tags.begin(), descriptive_tags.end()})),
            .order = first.reader().order()};
  if (const std::optional<Ifd> photo = first.child(TIFFTAG_EXIFIFD)) {
    exif.photo = portable(photo->fields());
    if (const std::optional<Ifd> below = photo->child(TIFFTAG_INTEROPERABILITYIFD)) {
      exif.interoperability = portable(below->fields());
    }
  }
  if (const std::optional<Ifd> gps = first.child(TIFFTAG_GPSIFD)) {
    exif.gps = portable(gps->fields());
  }
  if (describes_layout(text_of(exif.image, TIFFTAG_IMAGEDESCRIPTION))) {
    // The Software tag goes too, since readers recognise some layouts by that tag alone.
    exif.image.erase(TIFFTAG_IMAGEDESCRIPTION);
    exif.image.erase(TIFFTAG_SOFTWARE);
  }
  return exif;
}

void read_resolution(const Fields& fields, Metadata& metadata) {
  const double across = number_of(fields, TIFFTAG_XRESOLUTION).value_or(0);
  const double down = number_of(fields, TIFFTAG_YRESOLUTION).value_or(across);
  const double unit = number_of(fields, TIFFTAG_RESOLUTIONUNIT).value_or(RESUNIT_INCH);
  if (unit >= RESUNIT_NONE && unit <= RESUNIT_CENTIMETER) {
    metadata.set_resolution({across, down, static_cast<ResolutionUnit>(static_cast<int>(unit))});
  }
}

void correct_size(Fields& photo, Size size) {
  for (const auto& [tag, side_px] :
       {std::pair<std::uint16_t, std::int64_t>{EXIFTAG_PIXELXDIMENSION, size.width},
        {EXIFTAG_PIXELYDIMENSION, size.height}}) {
    if (photo.contains(tag) && number_of(photo, tag) != static_cast<double>(side_px)) {
      photo[tag] = Field::of_long(side_px);
      photo.erase(EXIFTAG_SUBJECTAREA);
      photo.erase(EXIFTAG_SUBJECTLOCATION);
    }
  }
}

}  // namespace

void read_xmp_orientation(ImageInfo& info) {
  info.metadata.orientation = xmp_orientation(info.metadata.xmp.text());
  if (info.metadata.orientation != 1) {
    info.revision = Revision::second;
  }
}

void read_exif(const Ifd& first, ImageInfo& info) {
  Metadata& metadata = info.metadata;
  const Fields geometry = first.fields(
      {TIFFTAG_ORIENTATION, TIFFTAG_XRESOLUTION, TIFFTAG_YRESOLUTION, TIFFTAG_RESOLUTIONUNIT});
  read_resolution(geometry, metadata);
  const double orientation = number_of(geometry, TIFFTAG_ORIENTATION).value_or(0);
  if (orientation >= 1 && orientation <= 8) {
    metadata.orientation = static_cast<int>(orientation);
  } else {
    read_xmp_orientation(info);
  }
  if (const Exif exif = read_directories(first); !exif.empty()) {
    metadata.exif = Blob(serialise_exif(exif));
  }
}

Exif parse_exif(const Blob& block) {
  const IfdReader reader(block.text());
  return read_directories(Ifd(reader));
}

Exif current_exif(const ImageInfo& info) {
  Exif exif = parse_exif(info.metadata.exif);
  correct_size(exif.photo, info.size);
  if (!info.metadata.keeps_previews) {
    blank_previews(exif.photo);
  }
  return exif;
}

Fields resolution_fields(const std::optional<Resolution>& resolution) {
  if (!resolution) {
    return {};
  }
  return {{TIFFTAG_XRESOLUTION, Field::of_rational(resolution->across)},
          {TIFFTAG_YRESOLUTION, Field::of_rational(resolution->down)},
          {TIFFTAG_RESOLUTIONUNIT, Field::of_short(static_cast<int>(resolution->unit))}};
}

std::string exif_block(const ImageInfo& info, bool for_resolution) {
  Exif exif = current_exif(info);
  Fields resolution = resolution_fields(info.metadata.stated_resolution());
  if (exif.empty() && info.metadata.orientation == 1 && (resolution.empty() || !for_resolution)) {
    return {};
  }
  exif.image.merge(resolution);
  exif.image[TIFFTAG_ORIENTATION] = Field::of_short(info.metadata.orientation);
  return serialise_exif(exif);
}

void set_exif_tags(IfdWriter& directory, const Exif& exif) {
  directory.set(exif.image);
  if (!exif.photo.empty()) {
    directory.child(TIFFTAG_EXIFIFD).set(exif.photo);
    if (!exif.interoperability.empty()) {
      directory.child(TIFFTAG_EXIFIFD)
          .child(TIFFTAG_INTEROPERABILITYIFD)
          .set(exif.interoperability);
    }
  }
  if (!exif.gps.empty()) {
    directory.child(TIFFTAG_GPSIFD).set(exif.gps);
  }
}

std::string serialise_exif(const Exif& exif) {
  constexpr std::int64_t header_bytes = 8;
  IfdWriter first(false, exif.order);
  set_exif_tags(first, exif);
  const Field* maker_note = exif.photo.contains(EXIFTAG_MAKERNOTE)
                                ? &first.child(TIFFTAG_EXIFIFD).field(EXIFTAG_MAKERNOTE)
                                : nullptr;
  return tiff_header(false, header_bytes, exif.order) +
         first.serialise(header_bytes, 0, maker_note);
}

}  // namespace millrace::formats
