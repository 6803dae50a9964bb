#pragma once

#include "plan/plan.hpp"
#include "tune/search.hpp"

namespace millrace::tune {

/// What the job would run as: all of the shape, but for the chunk of a plan with several passes.
job::LaunchConfig shape_of(const plan::Plan& plan);

/// The shapes that suit the device and a sample of this size. What the job has `given` stays fixed.
Space space_for(const plan::Plan& plan, const job::LaunchConfig& given, Size sample);

}  // namespace millrace::tune
