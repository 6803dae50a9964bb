#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include "core/blob.hpp"
#include "core/georeferencing.hpp"

namespace millrace {

struct PngChunk {
  std::string type;
  Blob content;

  bool operator==(const PngChunk&) const = default;
};

/// What only a PNG says about its picture, kept as it was stored for a PNG output.
struct PngChunks {
  /// The tEXt, zTXt and iTXt chunks, except those that hold EXIF, XMP or IPTC.
  std::vector<PngChunk> text;
  /// The chunks that define the colours, such as gAMA, cHRM and cICP.
  std::vector<PngChunk> colour;
  /// The ICC profile that `colour` amounts to. The chunks are true while the image still has it.
  Blob colour_profile;
  /// The opacity of the palette's first entries: the content of tRNS.
  Blob palette_alpha;

  bool operator==(const PngChunks&) const = default;
};

using Properties = std::map<std::string, std::string>;
/// GDAL's items by their domain, of which the usual one has the empty name.
using Items = std::map<std::string, Properties>;

struct BandMetadata {
  std::string name;
  /// The attributes of an OME Channel, but for its ID, Name and SamplesPerPixel.
  Properties channel;
  std::string channel_elements;  ///< The children of that Channel, as XML.
  /// The attributes of the band's OME Plane, such as its time and stage position, but for indices.
  Properties plane;
  /// A sample stands for `sample * scale + offset`, in `unit`.
  double scale = 1;
  double offset = 0;
  std::string unit;
  std::string colour_role;  ///< GDAL's colour interpretation, where the layout does not imply it.
  Items items;
  Properties statistics;  ///< Items that hold only while no pixel changes.

  bool is_scaled() const { return scale != 1 || offset != 0; }
  bool operator==(const BandMetadata&) const = default;
};

/// Of the specimen or the page that one pixel shows.
struct PixelSize {
  double width_um = 0;
  double height_um = 0;

  bool operator==(const PixelSize&) const = default;
};

/// With the values that TIFF and EXIF give them. `none` leaves only the pixels' aspect.
enum class ResolutionUnit : std::uint16_t { none = 1, inch = 2, centimetre = 3 };

/// Pixels to the unit.
struct Resolution {
  double across = 0;
  double down = 0;
  ResolutionUnit unit = ResolutionUnit::inch;

  bool operator==(const Resolution&) const = default;
};

/// The parts of a file's OME-XML that Millrace carries to an output without interpreting them.
struct OmeElements {
  Blob document;  ///< The root with its instruments, annotations and the like, and one empty Image.
  Blob image;     ///< This image's element, with its date and references, and an empty Pixels.
  bool geometry_changed =
      false;  ///< Pixels have changed places, so regions of interest no longer fit.

  bool operator==(const OmeElements&) const = default;
};

/// What a file says about its pixels, and the output should say too.
struct Metadata {
  std::string name;                 ///< Of an OME Image.
  std::vector<BandMetadata> bands;  ///< Empty, or one for each band.
  std::optional<PixelSize> pixel_size;
  /// Red, green and blue as a TIFF stores them, if the image's one band is indices into it.
  std::vector<std::array<std::uint16_t, 3>> palette;
  bool is_min_white = false;  ///< A grey image is to be shown with its lowest value as white.
  /// The file described itself as an array of numbers, as OME, ImageJ and tifffile do.
  bool is_array = false;
  std::optional<Resolution> resolution;
  Georeferencing georeferencing;
  Items items;
  /// The turn that a viewer has still to make: EXIF's and TIFF's 1 to 8.
  int orientation = 1;
  /// From its TIFF header on, and with a TIFF's descriptive tags, such as Artist. What it and the
  /// XMP say of size, resolution and orientation is put right when they are written.
  Blob exif;
  Blob xmp;
  Blob extended_xmp;  ///< The second packet of a JPEG whose XMP is too long for one segment.
  Blob iptc;          ///< The IIM records, with no Photoshop resource around them.
  PngChunks png;
  /// Whether pictures embedded in the EXIF, XMP and IPTC may be written. Only an output that is a
  /// plain copy of its input sets it, since any other would carry a preview of the old pixels.
  bool keeps_previews = false;
  OmeElements ome;

  bool is_scaled() const;
  /// Sets the resolution if it is a real one, and from centimetres the pixel size too.
  void set_resolution(const Resolution& stated);
  /// What a file should state: the pixel size if there is one, else the resolution.
  std::optional<Resolution> stated_resolution() const;

  /// For when a pixel changes or goes.
  void forget_statistics();
  /// For when samples no longer stand for what they did: forgets scale, offset and unit.
  void forget_quantities();

  bool operator==(const Metadata&) const = default;
};

/// The kinds of metadata that an output keeps, from its `metadata` key.
struct KeptMetadata {
  bool icc = true;
  bool copyright = true;  ///< The author and the copyright notice, wherever the file states them.
  bool exif = true;       ///< Without the position, which is `gps`.
  bool gps = true;        ///< Where a photograph was taken, in EXIF or in XMP.
  bool xmp = true;
  bool iptc = true;
  bool others = true;  ///< Georeferencing, band names, resolution and all else. Only `all` has it.

  static constexpr KeptMetadata none() { return {false, false, false, false, false, false, false}; }
  bool operator==(const KeptMetadata&) const = default;
};

/// What GDAL appends to an image's name, for the files that hold its overviews, its mask and its
/// other metadata. They describe the pixels, so they are removed when an output replaces those.
constexpr std::array sidecar_endings{".ovr",     ".OVR",         ".ovr.ovr", ".ovr.aux.xml",
                                     ".ovr.msk", ".msk",         ".MSK",     ".msk.ovr",
                                     ".aux.xml", ".msk.aux.xml", ".aux"};

}  // namespace millrace
