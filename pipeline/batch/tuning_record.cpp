#include "batch/tuning_record.hpp"

#include <fmt/format.h>

#include <sstream>
#include <vector>

#include "core/error.hpp"
#include "job/resources.hpp"
#include "storage/cache_folder.hpp"

namespace millrace::batch {
namespace {

storage::CacheFolder tuning_cache() {
  return storage::CacheFolder("tuning-1");
}

/// Prefers the record under the exact key to one that an earlier release stored for the same work.
std::optional<std::string> find_record(const plan::TuningKey& key) {
  if (std::optional<std::string> text = tuning_cache().find(key.text())) {
    return text;
  }
  const std::vector<std::string> keys = key.select_matching(tuning_cache().keys());
  return keys.empty() ? std::nullopt : tuning_cache().find(keys.front());
}

}  // namespace

job::Request::Settings settings_of(const job::LaunchConfig& config) {
  job::Request::Settings settings;
  const auto add_size = [&](const char* name, const std::optional<Size>& size) {
    if (size) {
      settings.emplace_back(name, fmt::format("{}x{}", size->width, size->height));
    }
  };
  add_size("chunk", config.chunk);
  if (config.buffers) {
    settings.emplace_back("buffers", std::to_string(*config.buffers));
  }
  add_size("work_group", config.work_group);
  add_size("work_item", config.work_item);
  if (config.scratch_in) {
    settings.emplace_back("scratch_in", name_of(*config.scratch_in));
  }
  return settings;
}

std::optional<job::LaunchConfig> recall_tuning(const plan::TuningKey& key) {
  const std::optional<std::string> text = find_record(key);
  if (!text) {
    return std::nullopt;
  }
  std::istringstream lines(*text);
  std::string layout;
  std::getline(lines, layout);
  job::Request::Settings settings;
  for (std::string name, value; lines >> name >> value;) {
    if (layout == key.layout || (name != "chunk" && name != "buffers")) {
      settings.emplace_back(name, value);
    }
  }
  try {
    return job::read_resources({.kind = job::Node::Kind::map}, settings).launch;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void store_tuning(const plan::TuningKey& key, const job::LaunchConfig& config) {
  if (config == job::LaunchConfig{}) {
    for (const std::string& stored : key.select_matching(tuning_cache().keys())) {
      tuning_cache().remove(stored);
    }
    return;
  }
  std::string text = key.layout + '\n';
  for (const auto& [name, value] : settings_of(config)) {
    text += fmt::format("{} {}\n", name, value);
  }
  tuning_cache().store(key.text(), text);
}

}  // namespace millrace::batch
