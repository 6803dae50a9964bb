#pragma once

#include <span>
#include <string_view>

#include "job/job.hpp"
#include "job/node.hpp"
#include "job/request.hpp"

namespace millrace::job {

/// The one declaration of a key of `resources` and of the flag that overrides it.
struct ResourceKey {
  std::string_view key;
  std::string_view flag;
  std::string_view value_name;  ///< Stands for the value in help; empty for a switch.
  std::string_view help;
  void (*read)(const Node& node, Resources& resources);
};

std::span<const ResourceKey> resource_keys();

/// `declared` is the `resources` map.
Resources read_resources(const Node& declared, const Request::Settings& overrides);

}  // namespace millrace::job
