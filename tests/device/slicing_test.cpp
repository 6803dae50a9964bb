#include "device/slicing.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "tests/support/catch.hpp"

namespace millrace::device {
namespace {

struct Slicing {
  int slices = 0;
  double longest_s = 0;
};

/// Simulates one chunk on a device that takes `cost_s(x, y)` for each patch.
Slicing slice_grid(SliceSizer& sizer, Size grid,
                   const std::function<double(std::int64_t, std::int64_t)>& cost_s) {
  Slicing slicing;
  const std::int64_t stride = scattering_stride(grid);
  std::int64_t patches = sizer.first_slice();
  for (std::int64_t first = 0; first < grid.area(); ++slicing.slices) {
    patches = std::min(patches, grid.area() - first);
    double seconds = 0;
    for (const std::int64_t end = first + patches; first < end; ++first) {
      const std::int64_t cell = first * stride % grid.area();
      seconds += cost_s(cell % grid.width, cell / grid.width);
    }
    slicing.longest_s = std::max(slicing.longest_s, seconds);
    patches = sizer.next_slice(patches, seconds);
  }
  return slicing;
}

}  // namespace

TEST_CASE("a scattering stride meets every cell once") {
  const Size grid{GENERATE(1, 2, 6, 64, 93), GENERATE(1, 7, 30, 64)};
  std::set<std::int64_t> cells;
  for (std::int64_t patch = 0; patch < grid.area(); ++patch) {
    cells.insert(patch * scattering_stride(grid) % grid.area());
  }
  CHECK(std::ssize(cells) == grid.area());
}

TEST_CASE("slices stay short where a small part of a chunk has nearly all the cost") {
  const std::int64_t corner = GENERATE(0, 100, 448);
  SliceSizer sizer(0.25, 0, 4);
  CHECK(slice_grid(sizer, {512, 512}, [](auto, auto) { return 1e-7; }).slices < 10);
  const Slicing slicing = slice_grid(sizer, {512, 512}, [corner](auto x, auto y) {
    return x >= corner && x < corner + 64 && y >= corner && y < corner + 64 ? 0.005 : 1e-7;
  });
  CHECK(slicing.longest_s < 0.5);
  // The chunk takes 20 s.
  CHECK(slicing.slices < 200);
}

TEST_CASE("slices stay short if the estimate is twenty times too low") {
  SliceSizer sizer(0.25, 1e-5, 4);
  for (int chunk = 0; chunk < 2; ++chunk) {
    CHECK(slice_grid(sizer, {256, 256}, [](auto, auto) { return 2e-4; }).longest_s < 0.25);
  }
}

}  // namespace millrace::device
