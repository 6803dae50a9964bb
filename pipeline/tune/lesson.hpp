#pragma once

#include "job/job.hpp"
#include "tune/search.hpp"

namespace millrace::tune {

/// What should be remembered after a search, given what was before it. It has the parts in which
/// the winner differs from the untuned shape, and the older ones that were not searched to the end.
job::LaunchConfig lesson_of(const Findings& findings, const job::LaunchConfig& older);

}  // namespace millrace::tune
