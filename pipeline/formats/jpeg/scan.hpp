#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/jpeg_scan.hpp"
#include "formats/jpeg/library.hpp"
#include "storage/file.hpp"

// Describes a JPEG to a device, from libjpeg's account of its headers.
namespace millrace::formats::jpeg {

struct FoundScan {
  JpegScan scan;
  /// The first component's sampling in the header. A lone component's has no effect on the scan.
  Size stated_sampling;
  std::int64_t data_offset = 0;  ///< Where the entropy-coded data starts in the file.
};

/// Reads the headers of the stream of `bytes` at `offset`, after a TIFF's shared `tables` if there
/// are any. Returns nothing unless it is a plain sequential JPEG that a device can decode.
std::optional<FoundScan> find_scan(const storage::File& file, std::int64_t offset,
                                   std::int64_t bytes, std::span<const unsigned char> tables);

/// Describes what `codec` has been set up to write.
JpegScan scan_of(const jpeg_compress_struct& codec);

}  // namespace millrace::formats::jpeg
