#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/planes.hpp"

// Which planes of two stacks go together.
namespace millrace::plan {

/// Returns the page of `other` for each plane of `leading`, or an empty list if the two pair page
/// by page. Returns nothing if they do not pair.
std::optional<std::vector<std::int64_t>> pair_planes(const Planes& leading, const Planes& other);

/// "12 planes (3 in T, 4 in Z)"
std::string planes_text(const Planes& planes);

}  // namespace millrace::plan
