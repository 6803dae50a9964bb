#pragma once

#include <string>
#include <vector>

#include "core/metadata.hpp"
#include "storage/location.hpp"

namespace millrace::formats {

/// Whether the image's .aux.xml lists class names, which GDAL cannot keep in a TIFF itself.
bool sidecar_names_classes(const storage::File& file);

/// Names the metadata that GDAL would read from sidecar files and Millrace does not, for
/// Header::unread_metadata. `metadata` is what the image itself holds.
std::vector<std::string> unread_sidecars(const storage::File& file, const Metadata& metadata);

/// Removes the old sidecar files that GDAL would trust over an image that has just been written to
/// `path`. If `path` is a link, the sidecars of its target go too. Throws ErrorKind::file if one
/// cannot be removed.
void remove_sidecars(const storage::Location& output);

}  // namespace millrace::formats
