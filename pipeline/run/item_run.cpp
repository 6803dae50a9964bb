#include "run/item_run.hpp"

#include <optional>

#include "run/item_work.hpp"
#include "run/shards/steps.hpp"

namespace millrace::run {
namespace {

void run_whole(ItemWork& work, InputFiles& inputs, OutputFiles& outputs) {
  for (std::int64_t plane = 0; plane < inputs.planes().count; ++plane) {
    Preparation prepared = work.prepare(work.job(), inputs, plane);
    const std::vector<formats::DatasetWriter*> sinks = work.begin_plane(plane, prepared, outputs);
    work.run_plane(plane, prepared, open_stores(prepared, {sinks.begin(), sinks.end()}), nullptr);
    work.end_plane(plane, prepared, outputs);
  }
  drop_kept_blocks(work.job());
}

void run_step(ItemWork& work, InputFiles& inputs, OutputFiles& outputs) {
  const job::Job& job = work.job();
  if (job.portion.step == job::Portion::Step::measure) {
    measure_share(work, inputs);
  } else if (job.portion.step == job::Portion::Step::part) {
    write_part(work, inputs);
  } else if (job.portion.step == job::Portion::Step::merge) {
    merge_parts(work, inputs, outputs);
  } else if (is_worth_keeping(work, inputs)) {
    run_keeping_blocks(work, inputs, outputs);
  } else {
    run_whole(work, inputs, outputs);
  }
}

void run_portion(ItemWork& work, trace::Recorder* recorder) {
  std::optional<trace::Scope> phase(std::in_place, recorder,
                                    trace::Activity{trace::Lane::start, "read headers"});
  InputFiles inputs(work.job(), work.loan().options);
  OutputFiles outputs(work.job(), inputs);
  work.item().outputs = outputs.paths();
  work.spool_in(inputs.spool_folder());
  phase.reset();
  try {
    run_step(work, inputs, outputs);
  } catch (const Error& error) {
    // A file that is being rewritten looks damaged, which would be the wrong thing to report.
    if (error.kind() == ErrorKind::file) {
      inputs.check_unchanged();
    }
    throw;
  }
}

}  // namespace

Report run_item(const job::Job& job, const Loan& loan, const Observer& observer,
                trace::Recorder* recorder) {
  ItemWork work(job, loan, observer, recorder);
  return work.account_for([&] { run_portion(work, recorder); });
}

}  // namespace millrace::run
