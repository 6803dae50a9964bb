#pragma once

#include <span>
#include <string_view>

#include "job/job.hpp"
#include "job/node.hpp"
#include "job/request.hpp"

namespace millrace::job {

/// Declares a key of `resources` and of the flag that overrides it.
struct ResourceKey {
  std::string_view key;
  std::string_view flag;
  std::string_view value_name;  ///< The value's name in help. Empty for a switch.
  std::string_view help;
  void (*read)(const Node& node, Resources& resources);
};

std::span<const ResourceKey> resource_keys();

/// Reads the job's `resources` map, with the overrides from flags.
Resources read_resources(const Node& declared, const Request::Settings& overrides);

}  // namespace millrace::job
