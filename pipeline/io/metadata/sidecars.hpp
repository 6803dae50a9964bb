#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/metadata.hpp"
#include "io/file.hpp"

namespace millrace::io {

/// For Header::unread_metadata: what GDAL would take from files beside this one, whose own
/// metadata is `metadata`.
std::vector<std::string> unread_sidecars(const File& file, const Metadata& metadata);

/// The names of the files that GDAL would trust over whatever is written to `path`.
std::vector<std::string> sidecars_of(const std::filesystem::path& path);

}  // namespace millrace::io
