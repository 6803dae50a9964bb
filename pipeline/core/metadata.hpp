#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include "core/blob.hpp"
#include "core/georeferencing.hpp"
#include "core/planes.hpp"

namespace millrace {

struct PngChunk {
  std::string type;
  Blob content;

  bool operator==(const PngChunk&) const = default;
};

/// The metadata that only PNG has. It is kept as it was stored, to be copied to a PNG output.
struct PngChunks {
  /// The tEXt, zTXt and iTXt chunks, except those that hold EXIF, XMP or IPTC.
  std::vector<PngChunk> text;
  /// The chunks that define the colours, such as gAMA, cHRM and cICP.
  std::vector<PngChunk> colour;
  /// The ICC profile equivalent to `colour`. Those chunks stay valid while the image has this
  /// profile.
  Blob colour_profile;
  /// The opacity of the palette's first entries: the content of tRNS.
  Blob palette_alpha;

  bool operator==(const PngChunks&) const = default;
};

using Properties = std::map<std::string, std::string>;
/// GDAL's metadata items, by domain. The default domain has the empty name.
using Items = std::map<std::string, Properties>;

struct BandMetadata {
  std::string name;
  /// The attributes of an OME Channel, except its ID, Name and SamplesPerPixel.
  Properties channel;
  std::string channel_elements;  ///< The children of that Channel, as XML.
  /// The attributes of the band's OME Plane, such as time and stage position, without its indices.
  Properties plane;
  /// A sample stands for `sample * scale + offset`, in `unit`.
  double scale = 1;
  double offset = 0;
  std::string unit;
  std::string colour_role;  ///< GDAL's colour interpretation, where the layout does not imply it.
  Items items;
  Properties statistics;  ///< GDAL items that are valid only until a pixel changes.

  bool is_scaled() const { return scale != 1 || offset != 0; }
  bool operator==(const BandMetadata&) const = default;
};

/// The physical size of one pixel on the specimen or the page.
struct PixelSize {
  double width_um = 0;
  double height_um = 0;

  bool operator==(const PixelSize&) const = default;
};

/// The values are those of TIFF and EXIF. With `none`, a resolution gives only the aspect ratio.
enum class ResolutionUnit : std::uint16_t { none = 1, inch = 2, centimetre = 3 };

/// The number of pixels per unit of length.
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
  bool geometry_changed = false;  ///< If set, the regions of interest no longer fit the pixels.

  bool operator==(const OmeElements&) const = default;
};

/// The metadata that is carried from an input to its outputs.
struct Metadata {
  std::string name;                 ///< The name of an OME Image.
  std::vector<BandMetadata> bands;  ///< Empty, or one for each band.
  std::optional<PixelSize> pixel_size;
  /// The 16-bit RGB colours that the image's only band indexes. Empty if it is no palette image.
  std::vector<std::array<std::uint16_t, 3>> palette;
  bool is_min_white = false;  ///< A grey image is to be shown with its lowest value as white.
  /// The file described itself as an array of numbers, as OME, ImageJ and tifffile do.
  bool is_array = false;
  /// That array has a page for each band, as an ImageJ hyperstack does.
  bool has_channel_pages = false;
  /// The axes along which that array's planes lie, if it has several and they are not t and z.
  std::vector<Axis> unnamed_axes;
  std::optional<Resolution> resolution;
  Georeferencing georeferencing;
  Items items;
  /// The EXIF and TIFF Orientation code, from 1 to 8, that a viewer still has to apply.
  int orientation = 1;
  /// The EXIF block, starting at its TIFF header. For a TIFF input it includes descriptive tags
  /// such as Artist. Size, resolution and orientation in the EXIF and XMP are updated on writing.
  Blob exif;
  /// The EXIF of the other images of a composite. An output keeps only the tags that all share.
  std::vector<Blob> other_exifs;
  Blob xmp;
  Blob extended_xmp;  ///< The second packet of a JPEG whose XMP is too long for one segment.
  Blob iptc;          ///< The IIM records, with no Photoshop resource around them.
  PngChunks png;
  /// Whether pictures embedded in the EXIF, XMP and IPTC may be written. Only an output that is a
  /// plain copy of its input sets it, since any other would carry a preview of the old pixels.
  bool keeps_previews = false;
  OmeElements ome;

  bool is_scaled() const;
  /// Sets the resolution, unless `stated` is invalid or a placeholder. A resolution in centimetres
  /// sets the pixel size too.
  void set_resolution(const Resolution& stated);
  /// The resolution to write to a file. The pixel size, if there is one, takes precedence.
  std::optional<Resolution> stated_resolution() const;

  /// Drops the descriptions, such as dates, that another image of a composite does not share.
  void keep_shared(const Metadata& other);
  /// Clears the bands' statistics. Call it when pixels change or are removed.
  void forget_statistics();
  /// Resets scale, offset and unit. Call it when samples no longer measure the same quantity.
  void forget_quantities();

  bool operator==(const Metadata&) const = default;
};

/// Whether the samples of two images with as many bands stand for the same values.
bool has_same_scaling(const Metadata& one, const Metadata& other);

/// The kinds of metadata that an output keeps, from its `metadata` key.
struct KeptMetadata {
  bool icc = true;
  bool copyright = true;  ///< The author and the copyright notice, wherever the file states them.
  bool exif = true;       ///< The EXIF, except the position, which `gps` covers.
  bool gps = true;        ///< Where a photograph was taken, in EXIF or in XMP.
  bool xmp = true;
  bool iptc = true;
  bool others = true;  ///< All the rest, such as georeferencing. Only `metadata: all` keeps it.

  static constexpr KeptMetadata none() { return {false, false, false, false, false, false, false}; }
  bool operator==(const KeptMetadata&) const = default;
};

/// The suffixes of the sidecar files in which GDAL keeps an image's overviews, mask and metadata.
/// Sidecars describe the old pixels, so they are removed when an output replaces the image.
inline constexpr std::array sidecar_endings{".ovr",     ".OVR",         ".ovr.ovr", ".ovr.aux.xml",
                                            ".ovr.msk", ".msk",         ".MSK",     ".msk.ovr",
                                            ".aux.xml", ".msk.aux.xml", ".aux"};

}  // namespace millrace
