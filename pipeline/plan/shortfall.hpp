#pragma once

#include <optional>

#include "plan/plan.hpp"

namespace millrace::plan {

/// `limits`, with those that the work cannot meet raised to about the least that it can. Empty if
/// no amount of memory would do.
std::optional<Limits> sufficient_limits(const Work& work, const Limits& limits);

/// Throws ErrorKind::budget, with the budget that would do, where try_plan gives nothing.
Plan make_plan(const Work& work, const Limits& limits);

}  // namespace millrace::plan
