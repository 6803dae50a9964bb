#include "run/planning.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "core/units.hpp"
#include "device/self_test.hpp"
#include "formats/driver.hpp"
#include "plan/parts.hpp"
#include "plan/shortfall.hpp"
#include "run/shards/portion_work.hpp"

namespace millrace::run {
namespace {

/// For each output. With less, none of it is spent on writing faster.
constexpr std::int64_t ample_host_bytes = 128 * mib;

Encoder encoder_for(const OutputFormat& format, const BlockLayout& layout,
                    const std::vector<device::Info>& devices) {
  const bool is_wanted = format.encoder == Encoder::automatic
                             ? !devices.empty() && devices.front().type == "gpu"
                             : format.encoder == Encoder::device;
  return is_wanted && layout.deflated_writers > 0 &&
                 std::ranges::all_of(devices, device::deflates_correctly)
             ? format.encoder
             : Encoder::host;
}

plan::Store store_of(std::string name, const formats::BlockSource& source) {
  const formats::Header& header = source.header();
  return {std::move(name), header.layout, header.info.bands, header.info.type};
}

plan::Store store_of(const job::Job& job, const Preparation& prepared, const OutputPart& which) {
  const auto& [output, part] = which;
  const ImageInfo& info = prepared.outputs[output];
  const OutputFormat& format = prepared.formats[output];
  plan::Store store{job.outputs[output].path,
                    formats::builtin_drivers()
                        .writer_for(job.outputs[output].path)
                        .layout(job.outputs[output].path, info, format, part)};
  if (part.level > 0) {
    store.name = fmt::format("level {} of {}", part.level, store.name);
  }
  if (part.is_mask) {
    store.name = "the mask of " + store.name;
  } else {
    store.bands = info.bands;
    store.type = info.type;
  }
  store.encoder = encoder_for(format, store.layout, prepared.devices);
  return store;
}

plan::Work work_of(const job::Job& job, const plan::Description& description, Preparation& prepared,
                   bool is_frugal) {
  std::vector<plan::Store> stores;
  std::vector<plan::OutputParts> outputs;
  const auto add_part = [&](std::size_t output, Layer part) {
    outputs[output].stores[part] = stores.size();
    prepared.parts[stores.size()] = {output, part};
    stores.push_back(store_of(job, prepared, {output, part}));
  };
  for (std::size_t index = 0; index < job.inputs.size(); ++index) {
    stores.push_back(store_of(job.inputs[index].path, *prepared.inputs[index]));
  }
  prepared.formats.clear();
  for (std::size_t index = 0; index < job.outputs.size(); ++index) {
    OutputFormat& format =
        prepared.formats.emplace_back(format_of(job.outputs[index], prepared.planes));
    format.is_frugal = is_frugal;
    format.is_in_parts = job.portion.step != job::Portion::Step::whole;
    outputs.push_back({.filter = plan::levels_filter_for(prepared.outputs[index], format),
                       .shards = format.is_in_parts ? job.portion.shard.count : 0});
    add_part(index, {});
  }
  for (std::size_t index = 0; index < prepared.masks.size(); ++index) {
    stores.push_back(
        store_of("the mask of " + stores[description.masks[index]].name, *prepared.masks[index]));
  }
  for (std::size_t index = 0; index < job.outputs.size(); ++index) {
    const std::vector<Layer> parts =
        formats::builtin_drivers()
            .writer_for(job.outputs[index].path)
            .layers(job.outputs[index].path, prepared.outputs[index], prepared.formats[index]);
    for (const Layer part : std::span(parts).subspan(1)) {
      add_part(index, part);
    }
  }
  plan::Work work = plan::work_for_parts(description, std::move(stores), outputs);
  keep_portion(job.portion, description, work, prepared);
  return work;
}

/// The first pass whose chunks are not the ones asked for.
const plan::PlannedPass* with_other_chunks(const plan::Plan& plan, Size asked) {
  const auto found = std::ranges::find_if(plan.passes, [&](const plan::PlannedPass& planned) {
    return !planned.pass.measures() &&
           planned.schedule.walk.chunks.block != planned.pass.chunk_for(asked);
  });
  return found == plan.passes.end() ? nullptr : &*found;
}

bool is_deflated_on_device(const plan::Plan& plan, plan::StoreId store) {
  return std::ranges::any_of(plan.passes, [&](const plan::PlannedPass& planned) {
    return std::ranges::any_of(planned.schedule.deflated, [&](const plan::DeflatedWrite& each) {
      return planned.pass.writes[each.write].store == store;
    });
  });
}

/// Whether the plan has the chunk that was remembered, and has not lost the device's encoder to it.
bool suits(const plan::Plan& plan, Size chunk, const Preparation& prepared) {
  for (const auto& [id, which] : prepared.parts) {
    if (which.part == Layer{} && plan.stores[id].encoder != Encoder::host &&
        !is_deflated_on_device(plan, id)) {
      return false;
    }
  }
  return with_other_chunks(plan, chunk) == nullptr;
}

std::optional<plan::Plan> try_tuned_plan(const plan::Work& work, const job::LaunchConfig& given,
                                         Preparation& prepared) {
  const std::optional<job::LaunchConfig> tuned = prepared.tuning.recall();
  if (!tuned) {
    return std::nullopt;
  }
  for (const std::optional<Size> chunk : {tuned->chunk, std::optional<Size>()}) {
    job::LaunchConfig shape = *tuned;
    shape.chunk = chunk;
    if (shape == job::LaunchConfig{}) {
      break;
    }
    plan::Limits limits = prepared.budgets.limits;
    apply_shape(shape, limits);
    apply_shape(given, limits);
    std::optional<plan::Plan> plan = plan::try_plan(work, limits);
    if (plan && (given.chunk || !chunk || suits(*plan, *chunk, prepared))) {
      prepared.budgets.limits = limits;
      prepared.is_tuned = true;
      return plan;
    }
  }
  return std::nullopt;
}

void warn_of_unmet_wishes(const job::Job& job, Preparation& prepared) {
  if (const std::optional<Size> asked = job.resources.launch.chunk) {
    if (const plan::PlannedPass* planned = with_other_chunks(prepared.plan, *asked)) {
      const Size used = planned->schedule.walk.chunks.block;
      prepared.warnings.push_back(
          fmt::format("chunks of {}x{} do not fit the limits, so they are {}x{}", asked->width,
                      asked->height, used.width, used.height));
    }
  }
  for (std::size_t index = 0; index < job.outputs.size(); ++index) {
    const plan::StoreId id = job.inputs.size() + index;
    const plan::Store& store = prepared.plan.stores[id];
    if (job.outputs[index].format.encoder == Encoder::device && job.portion.makes_pixels() &&
        !is_deflated_on_device(prepared.plan, id)) {
      const char* reason = "needs chunks of whole tiles, and room for them in the budget";
      if (store.layout.deflated_writers == 0) {
        reason = "can only deflate the tiles of a TIFF, at level 1 and with the predictor";
      } else if (!std::ranges::all_of(prepared.devices, device::deflates_correctly)) {
        reason = "deflates wrongly in a self-test";
      }
      prepared.warnings.push_back(
          fmt::format("{}: the host encodes it, since the device {}", store.name, reason));
    }
  }
}

/// A tuned plan, or one with memory to spare for writing faster.
std::optional<plan::Plan> try_quick_plan(const job::Job& job, const plan::Description& description,
                                         Preparation& prepared) {
  const plan::Limits& limits = prepared.budgets.limits;
  const bool is_frugal = limits.host_bytes < ample_host_bytes * std::ssize(job.outputs);
  const plan::Work work = work_of(job, description, prepared, is_frugal);
  prepared.tuning = {prepared.device(), work, limits.style, job.resources};

  std::optional<plan::Plan> plan;
  if (job.resources.use_tuning) {
    plan = try_tuned_plan(work, job.resources.launch, prepared);
  }
  if (!plan && !is_frugal) {
    plan = plan::try_plan(work, limits);
  }
  return plan;
}

std::optional<plan::Plan> try_polite_plan(const job::Job& job, const plan::Description& description,
                                          Preparation& prepared) {
  plan::Limits& limits = prepared.budgets.limits;
  const plan::Limits whole = limits;
  for (const memory::Bytes& share : prepared.budgets.polite) {
    limits.device_bytes = std::min(whole.device_bytes, share.device);
    limits.host_bytes = std::min(whole.host_bytes, share.host);
    std::optional<plan::Plan> plan = try_quick_plan(job, description, prepared);
    if (!plan) {
      plan = plan::try_plan(work_of(job, description, prepared, true), limits);
    }
    if (plan) {
      return plan;
    }
  }
  limits = whole;
  return std::nullopt;
}

}  // namespace

bool plan_without_device(const job::Job& job, const plan::Description& description,
                         Preparation& prepared) {
  if (job.portion.makes_pixels()) {
    return false;
  }
  plan::Work work = work_of(job, description, prepared, false);
  prepared.plan.stores = std::move(work.stores);
  return work.passes.empty();
}

void plan_job(const job::Job& job, const plan::Description& description, Preparation& prepared) {
  std::optional<plan::Plan> plan = try_polite_plan(job, description, prepared);
  if (!plan) {
    plan = try_quick_plan(job, description, prepared);
  }
  prepared.plan =
      plan ? std::move(*plan)
           : plan::make_plan(work_of(job, description, prepared, true), prepared.budgets.limits);
  warn_of_unmet_wishes(job, prepared);
}

}  // namespace millrace::run
