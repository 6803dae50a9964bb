#pragma once

#include "job/image_names.hpp"
#include "job/node.hpp"
#include "job/outline.hpp"
#include "job/request.hpp"

namespace millrace::job {

/// Adds `input` or `inputs` of the job's map, as -i changes them, to `images` and `outline`.
void read_inputs(const Node& root, const Request& request, ImageNames& images, Outline& outline);

/// Adds `output` or `outputs`, as -o and -O change them, to `outline`.
void read_outputs(const Node& root, const Request& request, const ImageNames& images,
                  Outline& outline);

}  // namespace millrace::job
