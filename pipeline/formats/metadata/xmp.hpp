#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/image_info.hpp"
#include "formats/metadata/xmp_properties.hpp"

namespace millrace::formats {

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
