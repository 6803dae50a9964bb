#include "run/preparation.hpp"

#include <fmt/core.h>

#include <optional>
#include <string_view>
#include <utility>

#include "core/units.hpp"
#include "io/sink.hpp"
#include "plan/describe.hpp"
#include "plan/read_ahead.hpp"
#include "plan/shortfall.hpp"

namespace millrace::run {
namespace {

/// For each output.
constexpr std::int64_t ample_host_bytes = 128 * mib;

std::vector<plan::Store> stores_of(const job::Job& job, const Preparation& prepared) {
  std::vector<plan::Store> stores;
  for (std::size_t index = 0; index < job.inputs.size(); ++index) {
    const io::Header& header = prepared.inputs[index]->header();
    stores.push_back({job.inputs[index].path, header.layout, header.info.bands, header.info.type});
  }
  for (std::size_t index = 0; index < job.outputs.size(); ++index) {
    const job::Output& output = job.outputs[index];
    const ImageInfo& info = prepared.outputs[index];
    stores.push_back({output.path, io::sink_layout(output.path, info, prepared.formats[index]),
                      info.bands, info.type});
  }
  return stores;
}

void warn_of_smaller_chunks(Preparation& prepared, Size asked) {
  for (const plan::PlannedPass& planned : prepared.plan.passes) {
    const Size used = planned.schedule.walk.chunks.block;
    if (used != smaller(asked, planned.pass.size())) {
      prepared.warnings.push_back(
          fmt::format("chunks of {}x{} do not fit the limits, so they are {}x{}", asked.width,
                      asked.height, used.width, used.height));
      return;
    }
  }
}

}  // namespace

Preparation prepare(const job::Job& job, const millrace::Engine::Options& options,
                    trace::Recorder* recorder) {
  std::optional<trace::Scope> phase;
  const auto begin = [&](std::string_view name) {
    phase.emplace(recorder, trace::Activity{trace::Lane::start, name});
  };

  begin("read headers");
  Preparation prepared;
  std::vector<ImageInfo> infos;
  for (const job::Input& input : job.inputs) {
    const io::Header& header = prepared.inputs.emplace_back(io::open_source(input.path))->header();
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
  for (const job::Output& output : job.outputs) {
    prepared.formats.emplace_back(output.format).is_frugal =
        host_budget_bytes(job.resources, options) < ample_host_bytes * std::ssize(job.outputs);
  }
  const plan::Work work{stores_of(job, prepared),
                        plan::passes_by_size(description.graph, description.writes)};

  begin("list devices");
  prepared.device = device::choose_device(device::list_devices(), job.resources.device);
  if (description.wants_float64 && !prepared.device.has_float64) {
    prepared.warnings.push_back(fmt::format(
        "{} has no float64 arithmetic, so the job is computed in float32", prepared.device.name));
  }

  begin("plan");
  prepared.budgets = settle_budgets(job.resources, options, prepared.device,
                                    description.wants_float64 && prepared.device.has_float64);
  prepared.plan = plan::make_plan(work, prepared.budgets.limits);
  plan::add_read_ahead(prepared.plan, prepared.budgets.limits);
  if (job.resources.chunk) {
    warn_of_smaller_chunks(prepared, *job.resources.chunk);
  }
  return prepared;
}

}  // namespace millrace::run
