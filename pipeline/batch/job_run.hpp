#pragma once

#include "exec/run_context.hpp"
#include "formats/driver.hpp"
#include "job/job.hpp"
#include "plan/plan.hpp"

namespace millrace::batch {

/// Binds, plans, executes and publishes the job's portion. A failure is returned in Report::error.
Report run_job(const job::Job& job, const plan::EngineCaps& caps,
               const formats::DriverTable& drivers, exec::RunContext& context);

/// Plans a range of planes for this machine's devices and stored tuning. It writes nothing, and
/// opens a device only for a self-test. That is one of the devices of `run`, if there is a run.
plan::Plan plan_for_this_machine(plan::BoundJob& bound, const plan::PlaneRange& planes,
                                 const plan::Scope& scope = {}, exec::RunContext* run = nullptr);

}  // namespace millrace::batch
