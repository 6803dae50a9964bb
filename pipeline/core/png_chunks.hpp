#pragma once

namespace millrace {

/// What only a PNG says about its picture.
struct PngChunks {
  bool operator==(const PngChunks&) const = default;
};

}  // namespace millrace
