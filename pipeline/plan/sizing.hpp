#pragma once

#include <optional>

#include "plan/footprint.hpp"

namespace millrace::plan {

/// The chunk that the limits ask for, if it fits. Otherwise the smallest chunk that is nearly as
/// fast as any, since small chunks overlap better and leave memory to others. Empty if none fits.
std::optional<Schedule> choose_schedule(const Footprint& footprint, const Limits& limits);

}  // namespace millrace::plan
