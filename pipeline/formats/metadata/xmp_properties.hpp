#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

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

}  // namespace millrace::formats
