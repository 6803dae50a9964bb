#pragma once

namespace millrace {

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

}  // namespace millrace
