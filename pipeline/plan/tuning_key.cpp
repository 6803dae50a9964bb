#include "plan/tuning_key.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <sstream>
#include <vector>

namespace millrace::plan {
namespace {

/// Sizes and real numbers are left out, since they do not change the shape of a kernel's work.
std::string call_text(const graph::Call& call) {
  std::string text = call.function;
  for (const graph::Argument& argument : call.arguments) {
    if (const auto* integer = std::get_if<int>(&argument)) {
      text += fmt::format(" {}", *integer);
    } else if (const auto* launched = std::get_if<graph::LaunchInt>(&argument)) {
      text += launched->shapes_work ? fmt::format(" {}", launched->value) : "";
    }
  }
  if (call.routine) {
    text += fmt::format(" scratch {}\n{}", call.routine->scratch_floats,
                        call.routine->users_code ? call.routine->users_code->original_text : "");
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

/// The parts of TuningKey::kernels that say what a job computes. Stored keys have this text, so the
/// markers that outline_of() looks for are part of the stored format.
struct Outline {
  /// The words of each read, call and write.
  std::vector<std::vector<std::string>> operations;
  /// The statements of formulas, and users' kernels.
  std::string code;
};

Outline outline_of(std::string_view kernels) {
  Outline outline;
  std::istringstream lines{std::string(kernels)};
  bool is_users_code = false;
  for (std::string line; std::getline(lines, line);) {
    // The code that Millrace generates for a user's kernel follows it, and starts with this macro.
    is_users_code = is_users_code && !line.starts_with("#define BANDS ");
    if (is_users_code || line.starts_with("    const vreal term_")) {
      outline.code += line + '\n';
    } else if (line.starts_with("halve_")) {
      // Millrace chooses among several kernels for a level, so the job does not say which.
      outline.operations.push_back({"halve"});
    } else if (!line.empty() && line.front() != ' ' &&
               line.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_- ") ==
                   std::string::npos) {
      std::istringstream words(line);
      outline.operations.emplace_back(std::istream_iterator<std::string>(words),
                                      std::istream_iterator<std::string>());
      is_users_code = line.starts_with("users_pixel ");
    }
  }
  return outline;
}

/// Whether `whole` has all of `part`, in the same order.
bool is_subsequence(const std::vector<std::string>& part, const std::vector<std::string>& whole) {
  auto next = part.begin();
  for (const std::string& word : whole) {
    if (next != part.end() && *next == word) {
      ++next;
    }
  }
  return next == part.end();
}

}  // namespace

std::vector<std::string> TuningKey::select_matching(std::vector<std::string> stored_keys) const {
  std::erase_if(stored_keys, [&](const std::string& key) { return !key.starts_with(device); });
  if (stored_keys.empty()) {
    return {};
  }
  const Outline own = outline_of(kernels);
  std::erase_if(stored_keys, [&](std::string_view key) {
    const Outline stored = outline_of(key.substr(device.size()));
    return stored.code != own.code ||
           !std::ranges::equal(stored.operations, own.operations, is_subsequence);
  });
  return stored_keys;
}

TuningKey tuning_key_of(const DeviceInfo& device, const Work& work, const KernelStyle& style,
                        const job::Resources& resources) {
  TuningKey key{
      .device = fmt::format("{}\n{}{}\n", device.identity(), traits(style.real_type()).name,
                            style.fast_math ? " fast_math" : ""),
      .layout = blocks_text(work.stores) + caps_text(resources)};
  for (const Pass& pass : work.passes) {
    key.kernels += kernels_text(pass);
  }
  return key;
}

}  // namespace millrace::plan
