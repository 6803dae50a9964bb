#pragma once

#include "job/job.hpp"
#include "plan/describe.hpp"
#include "run/preparation.hpp"

namespace millrace::run {

/// Sets the stores' formats and encoders, the tuning and the plan of a Preparation that has its
/// inputs, outputs, device and budgets. What was tuned gives way to the job's own resources, and to
/// the budget.
void plan_job(const job::Job& job, const plan::Description& description, Preparation& prepared);

/// True if the job's portion has no pass, as a merge with no levels has none. It has then set the
/// formats and the stores.
bool plan_without_device(const job::Job& job, const plan::Description& description,
                         Preparation& prepared);

}  // namespace millrace::run
