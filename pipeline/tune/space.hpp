#pragma once

#include "run/preparation.hpp"
#include "tune/search.hpp"

namespace millrace::tune {

/// What the job would run as: all of the shape, but for the chunk of a plan with several passes.
job::LaunchConfig shape_of(const run::Preparation& prepared);

/// The shapes that suit the device and a sample of this size. What the job has `given` stays fixed.
Space space_for(const run::Preparation& prepared, const job::LaunchConfig& given, Size sample);

}  // namespace millrace::tune
