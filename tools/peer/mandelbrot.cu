// The loop of kernels/generators/mandelbrot.cl in CUDA, as a peer for its kernel time.
// Nothing else uses it.
//
//   millrace-cuda WIDTH HEIGHT OUTPUT
//
// Computes the whole image in one launch for each shape of block, prints the shape and its median
// milliseconds, and writes the samples as raw uint16.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <vector>

namespace {

// The stage's defaults.
constexpr float centre_x = -0.75F;
constexpr float centre_y = 0;
constexpr double span = 3.5;
constexpr int most_steps = 256;

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "millrace-cuda: %s\n", cudaGetErrorString(status));
    std::exit(1);
  }
}

__global__ void mandelbrot(std::uint16_t* samples, int width, int height, float pixel_span,
                           int iterations) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) {
    return;
  }
  const float c_x = centre_x + (x - (width - 1) * 0.5F) * pixel_span;
  const float c_y = centre_y + (y - (height - 1) * 0.5F) * pixel_span;
  float z_x = 0;
  float z_y = 0;
  float x_squared = 0;
  float y_squared = 0;
  int step = 0;
  for (; step < iterations; step++) {
    z_y = 2 * z_x * z_y + c_y;
    z_x = x_squared - y_squared + c_x;
    x_squared = z_x * z_x;
    y_squared = z_y * z_y;
    if (!(x_squared + y_squared <= 4)) {
      break;
    }
  }
  samples[static_cast<std::size_t>(y) * width + x] = step;
}

float median_ms(std::uint16_t* samples, int width, int height, dim3 block) {
  const dim3 grid((width + block.x - 1) / block.x, (height + block.y - 1) / block.y);
  cudaEvent_t start;
  cudaEvent_t end;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&end));
  std::vector<float> times_ms(7);
  for (float& time_ms : times_ms) {
    check(cudaEventRecord(start));
    mandelbrot<<<grid, block>>>(samples, width, height, span / width, most_steps);
    check(cudaGetLastError());
    check(cudaEventRecord(end));
    check(cudaEventSynchronize(end));
    check(cudaEventElapsedTime(&time_ms, start, end));
  }
  std::sort(times_ms.begin(), times_ms.end());
  return times_ms[times_ms.size() / 2];
}

}  // namespace

int main(int count, char** words) {
  if (count != 4) {
    std::fputs("usage: millrace-cuda WIDTH HEIGHT OUTPUT\n", stderr);
    return 2;
  }
  const int width = std::atoi(words[1]);
  const int height = std::atoi(words[2]);
  std::vector<std::uint16_t> image(static_cast<std::size_t>(width) * height);
  const std::size_t bytes = image.size() * sizeof(std::uint16_t);
  std::uint16_t* samples = nullptr;
  check(cudaMalloc(&samples, bytes));
  for (const dim3 block : {dim3(64, 4), dim3(32, 8), dim3(16, 16), dim3(32, 4), dim3(8, 16)}) {
    std::printf("%ux%u %f\n", block.x, block.y, median_ms(samples, width, height, block));
  }
  check(cudaMemcpy(image.data(), samples, bytes, cudaMemcpyDeviceToHost));
  std::ofstream output(words[3], std::ios::binary);
  return output.write(reinterpret_cast<const char*>(image.data()), bytes).flush() ? 0 : 1;
}
