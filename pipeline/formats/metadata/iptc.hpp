#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/blob.hpp"

// IPTC records, which a JPEG holds as one of Photoshop's resources.
namespace millrace::formats {

/// `bytes` are the records themselves, or resources with or without a JPEG's signature. Empty if
/// there are no records.
Blob iptc_records(std::string_view bytes);

/// The records without the datasets that `is_unwanted` picks by their numbers, such as 2 and 80.
Blob without_iptc_datasets(const Blob& records,
                           const std::function<bool(int record, int dataset)>& is_unwanted);

/// The content of a JPEG's APP13 segment.
std::string photoshop_segment(const Blob& records);

}  // namespace millrace::formats
