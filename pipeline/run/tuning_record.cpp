#include "run/tuning_record.hpp"

#include <fmt/format.h>

#include <cmath>
#include <sstream>
#include <variant>
#include <vector>

#include "job/resources.hpp"
#include "storage/cache_folder.hpp"

namespace millrace::run {
namespace {

storage::CacheFolder tuning_cache() {
  return storage::CacheFolder("tuning-1");
}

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

std::string kernels_text(const plan::Pass& pass) {
  std::string text;
  for (const graph::Node& node : pass.graph) {
    if (const auto* read = std::get_if<graph::Read>(&node.operation)) {
      text += fmt::format("read {} {}\n", traits(read->type).name, node.bands);
    } else if (const auto* call = std::get_if<graph::Call>(&node.operation)) {
      text += call_text(*call);
    }
  }
  for (const plan::Write& write : pass.writes) {
    text += fmt::format("write {}\n", traits(write.packing.type).name);
  }
  return text;
}

/// Each file's blocks, whether they are compressed, and how often its area doubles the first's.
std::string blocks_text(const std::vector<plan::Store>& stores) {
  std::string text = "blocks";
  for (const plan::Store& store : stores) {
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

job::Request::Settings settings_of(const job::LaunchConfig& shape) {
  job::Request::Settings settings;
  const auto add_size = [&](const char* key, const std::optional<Size>& size) {
    if (size) {
      settings.emplace_back(key, fmt::format("{}x{}", size->width, size->height));
    }
  };
  add_size("chunk", shape.chunk);
  if (shape.buffers) {
    settings.emplace_back("buffers", std::to_string(*shape.buffers));
  }
  add_size("work_group", shape.work_group);
  add_size("work_item", shape.work_item);
  if (shape.scratch_in) {
    settings.emplace_back("scratch_in", name_of(*shape.scratch_in));
  }
  return settings;
}

TuningRecord::TuningRecord(const device::Info& device, const plan::Work& work,
                           const plan::KernelStyle& style, const job::Resources& resources)
    : key_(fmt::format("{}\n{}{}\n", device.identity(), traits(style.real_type()).name,
                       style.fast_math ? " fast_math" : "")),
      circumstances_(blocks_text(work.stores) + caps_text(resources)) {
  for (const plan::Pass& pass : work.passes) {
    key_ += kernels_text(pass);
  }
}

std::optional<job::LaunchConfig> TuningRecord::recall() const {
  const std::optional<std::string> text = tuning_cache().find(key_);
  if (!text) {
    return std::nullopt;
  }
  std::istringstream lines(*text);
  std::string circumstances;
  std::getline(lines, circumstances);
  job::Request::Settings settings;
  for (std::string key, value; lines >> key >> value;) {
    if (circumstances == circumstances_ || (key != "chunk" && key != "buffers")) {
      settings.emplace_back(key, value);
    }
  }
  try {
    return job::read_resources({.kind = job::Node::Kind::map}, settings).launch;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void TuningRecord::remember(const job::LaunchConfig& shape) const {
  std::string text = circumstances_ + '\n';
  for (const auto& [key, value] : settings_of(shape)) {
    text += fmt::format("{} {}\n", key, value);
  }
  tuning_cache().store(key_, text);
}

void TuningRecord::forget() const {
  tuning_cache().remove(key_);
}

}  // namespace millrace::run
