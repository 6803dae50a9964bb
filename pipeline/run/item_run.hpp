#pragma once

#include "job/job.hpp"
#include "run/loan.hpp"
#include "trace/recorder.hpp"

namespace millrace::run {

/// Does the job's portion, for every plane of its inputs. A failure is returned in Report::error.
Report run_item(const job::Job& job, const Loan& loan, const Observer& observer,
                trace::Recorder* recorder);

}  // namespace millrace::run
