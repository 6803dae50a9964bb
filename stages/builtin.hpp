#pragma once

#include "stage/registry.hpp"

namespace millrace::stages {

/// Every stage that comes with Millrace.
stage::Registry builtin_stages();

// Each is defined in the file of its name.
stage::Definition convolve_stage();
stage::Definition crop_stage();
stage::Definition expr_stage();
stage::Definition gamma_stage();
stage::Definition gaussian_blur_stage();
stage::Definition linearize_stage();
stage::Definition mandelbrot_stage();
stage::Definition median_stage();
stage::Definition resize_stage();
stage::Definition unsharp_stage();

}  // namespace millrace::stages
