#pragma once

#include <string_view>
#include <vector>

#include "job/image_names.hpp"
#include "job/job.hpp"
#include "job/node.hpp"
#include "job/request.hpp"

namespace millrace::job {

/// Refuses a name that the registry lacks, listing those that it has.
const stage::Definition& find_stage(const stage::Registry& registry, std::string_view name,
                                    const Place& place);

/// `images` holds the inputs, and gains the result of each step.
std::vector<Step> read_steps(const std::vector<Node>& items, const stage::Registry& registry,
                             const Request& request, ImageNames& images);

}  // namespace millrace::job
