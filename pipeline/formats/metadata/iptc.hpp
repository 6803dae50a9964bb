#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/blob.hpp"

// IPTC records, which a JPEG holds as one of Photoshop's resources.
namespace millrace::formats {

/// Extracts the IPTC records. `bytes` are either the records themselves, or Photoshop resources
/// with or without the signature that they have in a JPEG.
Blob iptc_records(std::string_view bytes);

/// Removes the datasets that `is_unwanted` picks by their record and dataset numbers, such as 2:80.
Blob without_iptc_datasets(const Blob& records,
                           const std::function<bool(int record, int dataset)>& is_unwanted);

/// Wraps the records as the content of a JPEG's APP13 segment.
std::string photoshop_segment(const Blob& records);

}  // namespace millrace::formats
