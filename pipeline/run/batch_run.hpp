#pragma once

#include "job/batch.hpp"
#include "job/request.hpp"
#include "run/item_run.hpp"

namespace millrace::run {

/// job::check_batch(), which reads the inputs' headers if {page} needs their planes.
job::Batch find_batch(const job::Request& request, const graph::Registry& registry);

/// Runs several items at once, within the job's threads and budgets, and records what made each
/// output. It does what the batch's portion says. A failure is returned in
/// Report::error. Paths would be most of a long report's memory, so only items that failed have
/// them.
Report run_batch(const job::Batch& batch, const Loan& loan, const Observer& observer,
                 trace::Recorder* recorder);

/// Whether every output is recorded as this batch's, from the inputs as they are now. A file whose
/// record this machine cannot read counts if it was written after `since`.
bool has_outputs(const job::Batch& batch, std::filesystem::file_time_type since);

/// An item of the batch's report, with its paths.
Report::Item named_item(const Report& report, const job::Batch& batch, std::size_t index);
/// Gives every item its paths.
void name_items(Report& report, const job::Batch& batch);

}  // namespace millrace::run
