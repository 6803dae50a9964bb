#pragma once

#include <filesystem>

#include "api/json.hpp"
#include "formats/dataset.hpp"

namespace millrace {

/// Describes an image as `millrace info --json` does. `header` is that of its first plane.
Json image_json(const std::filesystem::path& file, const formats::Header& header,
                const Planes& planes);

const char* colour_name(Colour colour);
const char* unit_name(ResolutionUnit unit);

}  // namespace millrace
