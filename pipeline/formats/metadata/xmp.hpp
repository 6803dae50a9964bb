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
  /// With the customary prefix of its namespace, whichever prefix the packet uses: "dc:creator".
  std::string name;
  std::string_view value;  ///< Empty for a list or a structure.
  /// The length of its XML if it describes the image itself, and 0 if it is part of another.
  std::size_t top_level_bytes = 0;

  bool is_top_level() const { return top_level_bytes > 0; }
  std::string_view local_name() const { return std::string_view(name).substr(name.find(':') + 1); }
};

using XmpFilter = std::function<bool(const XmpProperty&)>;

/// The packet without the properties, at any depth, that `is_unwanted` picks. It is the same text
/// if there are none, and empty if no property is left. Nothing is returned for malformed XML.
std::optional<std::string> without_xmp_properties(std::string_view packet,
                                                  const XmpFilter& is_unwanted);

/// The value of a top-level property, or an empty string.
std::string xmp_value(std::string_view packet, std::string_view name);

/// `packet` with the properties of `addition` too. It is unchanged if either is malformed.
std::string merged_xmp(std::string_view packet, std::string_view addition);

/// The property by which a JPEG's first packet names its second.
constexpr std::string_view extended_xmp_link = "xmpNote:HasExtendedXMP";

/// The orientation that a packet states, from 1 to 8. It is 1 if the packet states none.
int xmp_orientation(std::string_view packet);

/// Removes properties from both of the image's packets. A malformed packet cannot be searched, so
/// all of it is removed.
void remove_xmp_properties(Metadata& metadata, const XmpFilter& is_unwanted);

/// The image's XMP as one packet, with its orientation, size and resolution put right and without
/// outdated previews. If nothing had to be removed or merged, every other byte is as it was.
std::string current_xmp(const ImageInfo& info);

struct JpegXmp {
  std::string standard;
  std::string extended;     ///< Empty if everything fits the standard packet.
  std::string extended_id;  ///< 32 characters, which the standard packet states too.
};

/// The same for a JPEG, whose standard packet has at most `most_bytes`. Only a malformed packet
/// can still be longer than that.
JpegXmp current_jpeg_xmp(const ImageInfo& info, std::size_t most_bytes);

}  // namespace millrace::formats
