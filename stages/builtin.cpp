#include "stages/builtin.hpp"

namespace millrace::stages {

stage::Registry builtin_stages() {
  return stage::Registry({
      convolve_stage(),
      crop_stage(),
      expr_stage(),
      gamma_stage(),
      gaussian_blur_stage(),
      linearize_stage(),
      mandelbrot_stage(),
      median_stage(),
      resize_stage(),
      unsharp_stage(),
  });
}

}  // namespace millrace::stages
