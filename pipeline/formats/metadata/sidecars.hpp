#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/metadata.hpp"
#include "storage/location.hpp"

namespace millrace::formats {

/// Whether the image's .aux.xml lists class names, which GDAL cannot keep in a TIFF itself.
bool sidecar_names_classes(const storage::File& file);

/// For Header::unread_metadata: what GDAL would take from files beside this one, whose own
/// metadata is `metadata`.
std::vector<std::string> unread_sidecars(const storage::File& file, const Metadata& metadata);

/// Removes the files that GDAL would trust over an image that has just been written to `output`. If
/// `output` is a link, those beside its target go too. Throws ErrorKind::file if one stays.
void remove_sidecars(const storage::Location& output);

}  // namespace millrace::formats
