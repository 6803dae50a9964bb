#pragma once

#include <cstddef>
#include <filesystem>

#include "plan/limits.hpp"

namespace millrace::tune {

/// A hash of every pixel of an image file. It keeps to the limits' threads and host memory.
std::size_t digest_of(const std::filesystem::path& path, const plan::Limits& limits);

}  // namespace millrace::tune
