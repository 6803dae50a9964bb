#pragma once

#include <string>

#include "job/image_names.hpp"
#include "job/node.hpp"
#include "job/request.hpp"
#include "stage/registry.hpp"

namespace millrace::job {

/// The values that a parameter takes, in words: "a whole number from 1 to 50".
std::string accepted_values(const stage::Parameter& parameter);

/// What the values of parameters may refer to.
struct Surroundings {
  const ImageNames& images;
  const Request& request;
};

/// Checks what follows a stage's name: nothing, a map of parameters, or the first one's value.
stage::Arguments read_arguments(const Node& node, const stage::Definition& definition,
                                const Surroundings& surroundings);

}  // namespace millrace::job
