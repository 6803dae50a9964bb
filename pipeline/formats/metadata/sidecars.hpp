#pragma once

#include <filesystem>
#include <list>

#include "core/georeferencing.hpp"
#include "storage/location.hpp"

namespace millrace::formats {

/// The world file of `image`: a.pgw for a.png.
std::filesystem::path world_file_of(std::filesystem::path image);

/// Writes the world file of `output`, and an .aux.xml if there is a CRS. The caller publishes them.
std::list<storage::OutputFile> write_world_file(const storage::Location& output,
                                                const Georeferencing& ground, bool sync);

/// Removes the old sidecar files that GDAL would trust over an image that has just been written to
/// `path`. If `path` is a link, the sidecars of its target go too. Throws ErrorKind::file if one
/// cannot be removed.
void remove_sidecars(const storage::Location& output);

}  // namespace millrace::formats
