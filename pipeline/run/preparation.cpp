#include "run/preparation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <string_view>

#include "device/self_test.hpp"
#include "formats/driver.hpp"
#include "formats/metadata/selection.hpp"
#include "plan/band_keys.hpp"
#include "run/planning.hpp"

namespace millrace::run {
namespace {

void warn_of_losses(const job::Job& job, Preparation& prepared) {
  for (std::size_t index = 0; index < job.inputs.size(); ++index) {
    for (const std::string& what : prepared.inputs[index]->header().unread_metadata) {
      prepared.warnings.push_back(fmt::format("{}: its {} will not be in the output",
                                              job.inputs[index].path.string(), what));
    }
  }
  for (std::size_t index = 0; index < job.outputs.size(); ++index) {
    const job::Output& output = job.outputs[index];
    std::ranges::move(formats::builtin_drivers()
                          .writer_for(output.path)
                          .losses(output.path, prepared.outputs[index], output.format),
                      std::back_inserter(prepared.warnings));
    if (prepared.planes.series.size() > 1 && !output.is_by_page() &&
        output.format.layout != Layout::ome) {
      prepared.warnings.push_back(fmt::format(
          "{}: only an .ome.tif keeps the input's division into images, with their axes",
          output.path.string()));
    }
  }
}

/// Any device may get any chunk, so they all compute alike, and the plan must fit the least.
void settle_all_budgets(const job::Job& job, const Sharing& options, bool in_float64,
                        Preparation& prepared) {
  for (const device::Info& device : prepared.devices) {
    if (in_float64 && !device.has_float64) {
      if (job.resources.precision != job::Precision::float32) {
        fail(ErrorKind::device,
             "{} has no float64 arithmetic, which this job needs to keep every digit; choose "
             "another device, as with --device cpu, or accept rounding with --precision float32",
             device.name);
      }
      in_float64 = false;
    }
  }
  prepared.budgets = settle_budgets(job.resources, options, prepared.device(), in_float64);
  plan::Limits& limits = prepared.budgets.limits;
  limits.devices = static_cast<int>(prepared.devices.size());
  for (const device::Info& device : prepared.devices) {
    prepared.own_budgets.push_back(
        limits.devices == 1 ? prepared.budgets
                            : settle_budgets(job.resources, options, device, in_float64));
    const plan::Limits& own = prepared.own_budgets.back().limits;
    limits.device_bytes = std::min(limits.device_bytes, own.device_bytes);
    limits.max_alloc_bytes = std::min(limits.max_alloc_bytes, own.max_alloc_bytes);
  }
}

}  // namespace

plan::Description describe_plane(const job::Job& job,
                                 const std::vector<std::unique_ptr<formats::BlockSource>>& inputs) {
  std::vector<ImageInfo> infos;
  infos.reserve(inputs.size());
  for (const std::unique_ptr<formats::BlockSource>& input : inputs) {
    infos.push_back(input->header().info);
  }
  plan::Description description = plan::describe(job, infos);
  for (std::size_t index = 0; index < job.outputs.size(); ++index) {
    const job::Output& output = job.outputs[index];
    ImageInfo& stored = description.outputs[index];
    formats::keep_only(stored.metadata, output.metadata);
    plan::declare_scaling(output.scaling, output.place, stored);
    plan::name_bands(output.band_names, output.place, stored);
  }
  return description;
}

OutputFormat format_of(const job::Output& output, const Planes& planes) {
  OutputFormat format = output.format;
  format.is_stack = planes.count > 1 && !output.is_by_page();
  return format;
}

Preparation prepare(const job::Job& job, InputFiles& files, std::int64_t plane,
                    const Sharing& options, trace::Recorder* recorder,
                    const HeadStart* head_start) {
  std::optional<trace::Scope> phase;
  const auto begin = [&](std::string_view name) {
    phase.emplace(recorder, trace::Activity{trace::Lane::start, name});
  };

  begin("read headers");
  Preparation prepared{files.planes(), files.open(plane), files.pages(plane)};
  const plan::Description description = describe_plane(job, prepared.inputs);
  for (const std::size_t input : description.masks) {
    prepared.masks.push_back(prepared.inputs[input]->open_mask());
  }
  prepared.outputs = description.outputs;
  warn_of_losses(job, prepared);
  prepared.warnings.insert(prepared.warnings.end(), description.warnings.begin(),
                           description.warnings.end());

  if (head_start != nullptr) {
    give_head_start(*head_start, job, description, prepared.inputs);
  }

  if (plan_without_device(job, description, prepared)) {
    prepared.budgets = settle_budgets(job.resources, options, {}, false);
    return prepared;
  }

  begin("list devices");
  device::Selection selection = device::select_devices(job.resources.device);
  prepared.devices = std::move(selection.devices);
  std::ranges::move(selection.warnings, std::back_inserter(prepared.warnings));

  begin("plan");
  settle_all_budgets(job, options, description.wants_float64, prepared);
  plan_job(job, description, prepared);
  return prepared;
}

Preparation prepare(const job::Job& job) {
  InputFiles files(job, {});
  return prepare(job, files, 0, {}, nullptr, nullptr);
}

void announce(const Preparation& prepared, const Observer& observer) {
  if (observer.on_device) {
    observer.on_device(device::names_of(prepared.devices));
  }
  if (observer.on_warning) {
    for (const std::string& warning : prepared.warnings) {
      observer.on_warning(warning);
    }
  }
}

}  // namespace millrace::run
