#include "run/preparation.hpp"

#include <fmt/core.h>

#include <optional>
#include <string_view>
#include <utility>

#include "plan/describe.hpp"
#include "plan/read_ahead.hpp"
#include "run/planning.hpp"

namespace millrace::run {

Preparation prepare(const job::Job& job, const millrace::Engine::Options& options,
                    trace::Recorder* recorder, bool is_first_run) {
  std::optional<trace::Scope> phase;
  const auto begin = [&](std::string_view name) {
    phase.emplace(recorder, trace::Activity{trace::Lane::start, name});
  };

  begin("read headers");
  Preparation prepared;
  std::vector<ImageInfo> infos;
  for (const job::Input& input : job.inputs) {
    const io::Header& header =
        prepared.inputs.emplace_back(io::open_image(input.path)->open_plane(0))->header();
    infos.push_back(header.info);
    for (const std::string& what : header.unread_metadata) {
      prepared.warnings.push_back(
          fmt::format("{}: its {} will not be in the output", input.path.string(), what));
    }
  }

  plan::Description description = plan::describe(job, infos);
  prepared.outputs = std::move(description.outputs);
  prepared.warnings.insert(prepared.warnings.end(), description.warnings.begin(),
                           description.warnings.end());

  begin("list devices");
  prepared.device = device::choose_device(device::list_devices(), job.resources.device);
  if (description.wants_float64 && !prepared.device.has_float64) {
    prepared.warnings.push_back(fmt::format(
        "{} has no float64 arithmetic, so the job is computed in float32", prepared.device.name));
  }

  begin("plan");
  prepared.budgets = settle_budgets(job.resources, options, prepared.device,
                                    description.wants_float64 && prepared.device.has_float64);
  plan_job(job, description, prepared);
  if (is_first_run) {
    plan::add_read_ahead(prepared.plan, prepared.budgets.limits);
  }
  return prepared;
}

void announce(const Preparation& prepared, const Observer& observer) {
  if (observer.on_device) {
    observer.on_device(prepared.device.name);
  }
  if (observer.on_warning) {
    for (const std::string& warning : prepared.warnings) {
      observer.on_warning(warning);
    }
  }
}

}  // namespace millrace::run
