#pragma once

#include <string>
#include <vector>

#include "core/blob.hpp"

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

}  // namespace millrace
