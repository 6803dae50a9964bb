#pragma once

#include <vector>

#include "job/image_names.hpp"
#include "job/job.hpp"
#include "job/node.hpp"
#include "job/request.hpp"

namespace millrace::job {

/// Reads `input` or `inputs` of the job's map, as -i changes them, and adds them to `images`.
std::vector<Input> read_inputs(const Node& root, const Request& request, ImageNames& images);

/// Reads `output` or `outputs`, as -o and -O change them. Refuses one that would replace an input
/// or another output.
std::vector<Output> read_outputs(const Node& root, const Request& request,
                                 const std::vector<Input>& inputs, const ImageNames& images);

}  // namespace millrace::job
