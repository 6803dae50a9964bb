#pragma once

#include <filesystem>

#include "job/request.hpp"

namespace millrace::cli {

struct InfoOptions {
  bool stats = false;
  job::Request::Settings resources;  ///< For measuring.
};

/// Describes an image from its header. Prints to standard output, and throws Error.
void info_command(const std::filesystem::path& file, const InfoOptions& options, bool json);

}  // namespace millrace::cli
