// Filters an image that is in this program's own memory, and uses no file.

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <vector>

#include <millrace/millrace.hpp>

int main() {
  // A black image with one bright pixel.
  constexpr std::int64_t width = 640;
  constexpr std::int64_t height = 480;
  std::vector<float> image(width * height);
  image[200 * width + 300] = 1000;

  millrace::Engine engine;
  millrace::Job job;
  job.input({.data = image.data(), .shape = {width, height, 1, millrace::SampleType::float32}});
  job.stage("gaussian_blur: 2");

  // The result's shape is known before anything is computed. Take 64x64 pixels of it.
  millrace::ArrayShape shape = engine.result_shape(job);
  shape.width = 64;
  shape.height = 64;
  std::vector<float> region(shape.width * shape.height * shape.bands);
  job.output({.data = region.data(), .shape = shape}, {.x = 268, .y = 168});

  if (const millrace::Report report = engine.run(job); report.error) {
    std::cerr << report.error->what() << '\n';
    return EXIT_FAILURE;
  }

  // The blur has spread the pixel's light, and lost none of it.
  const float peak = region[32 * shape.width + 32];
  const double sum = std::accumulate(region.begin(), region.end(), 0.0);
  std::cout << "peak " << peak << ", sum " << sum << '\n';
  return peak < 50 && std::abs(sum - 1000) < 0.01 ? EXIT_SUCCESS : EXIT_FAILURE;
}
