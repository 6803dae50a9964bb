#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/image_info.hpp"

// Reads and edits the properties of an XMP packet, whether they are attributes or elements.
namespace millrace::formats {

struct XmpProperty {
  /// The name with the customary prefix of its namespace, such as "dc:creator", whichever prefix
  /// the packet uses.
  std::string name;
  std::string_view value;  ///< The value is empty for a list or a structure.
  /// The length of the property's XML if it describes the image itself, or 0 if it is nested in
  /// another property.
  std::size_t top_level_bytes = 0;

  bool is_top_level() const { return top_level_bytes > 0; }
  std::string_view local_name() const { return std::string_view(name).substr(name.find(':') + 1); }
};

using XmpFilter = std::function<bool(const XmpProperty&)>;

/// Removes the properties, at any depth, that `is_unwanted` picks. Returns the same text if it
/// picks none, an empty text if no property is left, and nothing for malformed XML.
std::optional<std::string> without_xmp_properties(std::string_view packet,
                                                  const XmpFilter& is_unwanted);

/// The value of a top-level property, or an empty string.
std::string xmp_value(std::string_view packet, std::string_view name);

/// Adds the properties of `addition` to `packet`. Returns `packet` unchanged if either is
/// malformed.
std::string merged_xmp(std::string_view packet, std::string_view addition);

/// The property by which a JPEG's standard XMP packet names its extended packet.
constexpr std::string_view extended_xmp_link = "xmpNote:HasExtendedXMP";

/// The orientation that a packet states, from 1 to 8. It is 1 if the packet states none.
int xmp_orientation(std::string_view packet);

/// Removes properties from both of the image's packets. A malformed packet cannot be searched, so
/// all of it is removed.
void remove_xmp_properties(Metadata& metadata, const XmpFilter& is_unwanted);

/// The XMP to write, as one packet: with the present orientation, size and resolution, and without
/// outdated previews. Unless something had to be removed or merged, all other bytes stay as they
/// were.
std::string current_xmp(const ImageInfo& info);

struct JpegXmp {
  std::string standard;
  std::string extended;     ///< This is empty if everything fits the standard packet.
  std::string extended_id;  ///< The 32 characters by which the standard packet names the extended.
};

/// Like current_xmp, but split for a JPEG so that the standard packet has at most `max_bytes`. A
/// malformed packet cannot be split, and may still be longer.
JpegXmp current_jpeg_xmp(const ImageInfo& info, std::size_t max_bytes);

}  // namespace millrace::formats
