#pragma once

#include <string>
#include <vector>

#include "core/metadata.hpp"
#include "io/file.hpp"

namespace millrace::io {

/// For Header::unread_metadata: what GDAL would take from files beside this one, whose own
/// metadata is `metadata`.
std::vector<std::string> unread_sidecars(const File& file, const Metadata& metadata);

}  // namespace millrace::io
