#include "plan/tuning_key.hpp"

#include <fmt/format.h>

#include <cmath>

namespace millrace::plan {
namespace {

/// Sizes and real numbers are left out, since they do not change the shape of a kernel's work.
std::string call_text(const graph::Call& call) {
  std::string text = call.function;
  for (const graph::Argument& argument : call.arguments) {
    if (const auto* integer = std::get_if<int>(&argument)) {
      text += fmt::format(" {}", *integer);
    }
  }
  if (call.routine) {
    text += fmt::format(" scratch {}\n{}", call.routine->scratch_floats,
                        call.routine->users_code ? call.routine->users_code->text : "");
  }
  return text + '\n' + call.source;
}

std::string kernels_text(const Pass& pass) {
  std::string text;
  for (const graph::Node& node : pass.graph) {
    if (const auto* read = std::get_if<graph::Read>(&node.operation)) {
      text += fmt::format("read {} {}\n", traits(read->type).name, node.bands);
    } else if (const auto* call = std::get_if<graph::Call>(&node.operation)) {
      text += call_text(*call);
    }
  }
  for (const Write& write : pass.writes) {
    text += fmt::format("write {}\n", traits(write.packing.type).name);
  }
  return text;
}

/// Describes each store's blocks, whether they are compressed, and the log2 of its area relative to
/// the first store's.
std::string blocks_text(const std::vector<Store>& stores) {
  std::string text = "blocks";
  for (const Store& store : stores) {
    const auto [image, block] = store.layout.grid;
    text += block.width >= image.width ? " rows" : fmt::format(" {}x{}", block.width, block.height);
    const double scale = static_cast<double>(image.area()) /
                         static_cast<double>(stores.front().layout.grid.image.area());
    text +=
        fmt::format("{}/{}", store.layout.is_compressed ? "c" : "", std::lround(std::log2(scale)));
  }
  return text;
}

std::string caps_text(const job::Resources& resources) {
  std::string text;
  const auto add = [&](std::string_view key, const auto& value) {
    text += value ? fmt::format(" {}={}", key, *value) : "";
  };
  add("device_memory", resources.device_memory_bytes);
  add("max_alloc", resources.max_alloc_bytes);
  add("host_memory", resources.host_memory_bytes);
  add("threads", resources.threads);
  if (resources.max_launch_ms != job::Resources().max_launch_ms) {
    text += fmt::format(" max_launch_ms={}", resources.max_launch_ms);
  }
  return text;
}

}  // namespace

TuningKey tuning_key_of(const DeviceInfo& device, const Work& work, const KernelStyle& style,
                        const job::Resources& resources) {
  TuningKey key{fmt::format("{}\n{}{}\n", device.identity(), traits(style.real_type()).name,
                            style.fast_math ? " fast_math" : ""),
                blocks_text(work.stores) + caps_text(resources)};
  for (const Pass& pass : work.passes) {
    key.kernels += kernels_text(pass);
  }
  return key;
}

}  // namespace millrace::plan
