#include "batch/job_run.hpp"

#include <optional>

#include "batch/targets.hpp"
#include "batch/tuning_record.hpp"
#include "core/error.hpp"
#include "device/self_test.hpp"
#include "exec/executor.hpp"
#include "plan/codegen/codecs.hpp"
#include "plan/planner.hpp"

namespace millrace::batch {
namespace {

/// The error that is being handled. An input that is being rewritten looks damaged, so if one has
/// changed, the change is the error to report.
Error cause_of_failure(const std::optional<plan::BoundJob>& bound) {
  Error error = current_error();
  try {
    if (bound && error.kind() == ErrorKind::file) {
      bound->check_inputs_unchanged();
    }
  } catch (const Error& change) {
    return change;
  }
  return error;
}

std::vector<codegen::Code> code_of_first_pass(const plan::Plan& plan) {
  return plan.steps.empty()
             ? std::vector<codegen::Code>()
             : codegen::generate_pass(std::get<plan::PlannedPass>(plan.steps.front()),
                                      plan.budgets.limits.style);
}

}  // namespace

Report run_job(const job::Job& job, const plan::EngineCaps& caps,
               const formats::DriverTable& drivers, exec::RunContext& context) {
  Report::Item& item = context.item();
  item.input = job.inputs.empty() ? "" : job.inputs.front().shown_path();
  std::ranges::transform(job.outputs, std::back_inserter(item.outputs), &job::Output::path);

  std::optional<plan::BoundJob> bound;
  try {
    std::optional<trace::Scope> binding(std::in_place, context.recorder,
                                        trace::Activity{trace::Lane::start, "read headers"});
    bound.emplace(job, caps, drivers);
    // An ordinary run has one target: the output files.
    std::vector<std::unique_ptr<Target>> targets = choose_targets(*bound, context);
    binding.reset();

    for (std::unique_ptr<Target>& target : targets) {
      exec::Executor executor(*bound, context, *target);
      if (target->scope().passes == plan::Scope::Passes::all) {
        executor.prefetch();
      }
      for (const plan::PlaneRange& planes : bound->plane_ranges()) {
        plan::Scope scope = target->scope();
        while (!executor.run(plan_for_this_machine(*bound, planes, scope, &context))) {
          scope.has_resident_rings = false;
        }
      }
      target->publish();
      target.reset();
    }
  } catch (...) {
    context.report.error = cause_of_failure(bound);
    item.status = Report::Status::failed;
    item.error = context.report.error->what();
  }
  return context.take_report();
}

plan::Plan plan_for_this_machine(plan::BoundJob& bound, const plan::PlaneRange& planes,
                                 const plan::Scope& scope, exec::RunContext* run) {
  trace::Recorder* recorder = run != nullptr ? run->recorder : nullptr;
  std::optional<trace::Scope> activity;
  const auto begin = [&](std::string_view name) {
    activity.emplace(recorder, trace::Activity{trace::Lane::start, name});
  };
  device::DeferredTests tests;
  const auto select_devices = [&](std::vector<std::string>& warnings) {
    begin("list devices");
    device::Selection selection = device::select_devices(
        bound.job().resources.device, [&](const device::Info& info) { return tests.passes(info); });
    std::ranges::move(selection.warnings, std::back_inserter(warnings));
    begin("plan");
    return std::move(selection.devices);
  };
  const auto has_working_codec = [&](const device::Info& info, DeviceCodec codec) {
    return tests.passes(info, codec);
  };
  exec::DevicePool own_devices;
  const auto open = [&](const device::Info& info) -> device::Device& {
    begin(trace::compile_activity);
    return (run != nullptr ? run->devices.pool() : own_devices).open(info, recorder).get();
  };

  // A self-test that fails is remembered, so the next plan does without that device or codec.
  for (;;) {
    begin("read headers");
    plan::Plan plan =
        plan::make_plan(bound, planes, scope, {select_devices, has_working_codec, recall_tuning});
    const auto job_code = [&] {
      return run != nullptr ? code_of_first_pass(plan) : std::vector<codegen::Code>();
    };
    if (tests.confirm(open, job_code, run != nullptr ? run->observer.stop : std::stop_token())) {
      return plan;
    }
  }
}

}  // namespace millrace::batch
