#pragma once

#include <filesystem>

namespace millrace::cli {

/// Describes an image from its header. Prints to standard output, and throws Error.
void info_command(const std::filesystem::path& file, bool json);

}  // namespace millrace::cli
