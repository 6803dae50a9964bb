#pragma once

#include <string>

#include "graph/registry.hpp"
#include "job/image_names.hpp"
#include "job/node.hpp"
#include "job/request.hpp"

namespace millrace::job {

/// The values that a parameter takes, in words: "a whole number from 1 to 50".
std::string accepted_values(const graph::Parameter& parameter);

/// What the values of parameters may refer to.
struct Surroundings {
  const ImageNames& images;
  const Request& request;
};

/// Checks what follows a stage's name: nothing, a map of parameters, or the first one's value.
graph::Arguments read_arguments(const Node& node, const graph::Definition& definition,
                                const Surroundings& surroundings);

}  // namespace millrace::job
