#pragma once

#include <cstdint>
#include <span>

namespace millrace::fuzz {

/// Changes the tag, the type, the count or the value of an entry in one of a TIFF's directories,
/// which blind changes seldom do without ruining the file. False if it finds no entry.
bool mutate_directory(std::span<char> file, std::uint32_t seed);

}  // namespace millrace::fuzz
