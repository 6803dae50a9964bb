#pragma once

#include <string_view>
#include <vector>

#include "job/image_names.hpp"
#include "job/job.hpp"
#include "job/node.hpp"
#include "job/request.hpp"

namespace millrace::job {

/// Refuses a name that the registry lacks, listing those that it has.
const graph::Definition& find_stage(const graph::Registry& registry, std::string_view name,
                                    const Place& place);

/// `images` holds the inputs, and gains the result of each step.
std::vector<Stage> read_steps(const std::vector<Node>& items, const graph::Registry& registry,
                              const Request& request, ImageNames& images);

}  // namespace millrace::job
