#pragma once

#include <filesystem>

#include "storage/file.hpp"

// Formats that people will try and Millrace does not read. Each refusal names the format, and a
// command that converts it.
namespace millrace::formats {

/// Returns if the file is none of them.
void refuse_foreign_format(const storage::File& file);

/// The same for the formats that are a folder.
void refuse_foreign_folder(const std::filesystem::path& path);

}  // namespace millrace::formats
