#pragma once

#include <fmt/format.h>

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "core/geometry.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {

/// The random choices of one case of a property test. `--rng-seed N` gives other cases.
class Chance {
 public:
  explicit Chance(int case_number) : random_(std::uint64_t{Catch::rngSeed()} << 32 | case_number) {}

  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(random_() % (most - least + 1));
  }

  /// Every order of magnitude is as likely as any other.
  std::int64_t magnitude(std::int64_t least, std::int64_t most) {
    const double share = static_cast<double>(between(0, 1000)) / 1000;
    return std::llround(std::pow(least, 1 - share) * std::pow(most, share));
  }

  template <typename Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }

  /// Stages as a job file has them, for an image of that size. Some use an earlier result.
  std::vector<std::string> chain(Size size, std::int64_t length) {
    std::vector<std::string> stages;
    bool input_still_fits = true;
    while (std::ssize(stages) < length) {
      const Size before = size;
      stages.push_back(stage(size, input_still_fits));
      input_still_fits = input_still_fits && size == before;
    }
    return stages;
  }

 private:
  std::string stage(Size& size, bool input_still_fits) {
    const char* edge = one_of({"clamp", "mirror", "zero"});
    switch (between(0, 8)) {
      case 0:
        return fmt::format("gaussian_blur: {{sigma: {}, edge: {}}}", magnitude(1, 30), edge);
      case 1:
        return fmt::format("unsharp: {{sigma: 1.{}, edge: {}}}", between(0, 9), edge);
      case 2:
        return fmt::format("median: {{radius: {}, edge: {}}}", between(1, 2), edge);
      case 3:
        return fmt::format("convolve: {{mask: {}, edge: {}}}",
                           one_of({"[[1, 2, 3, 4, 5]]", "[[1], [-3], [4]]"}), edge);
      case 4:
        return crop(size);
      case 5:
        return resize(size);
      case 6:
        return one_of({"gamma: 2.2", "linearize"});
      default:
        return input_still_fits ? "expr: (v - input) * y + x" : "expr: v * 0.7 + x - y";
    }
  }

  std::string crop(Size& size) {
    const std::int64_t x = between(0, size.width / 3);
    const std::int64_t y = between(0, size.height / 3);
    size = {between(divide_up(size.width, 2), size.width - x),
            between(divide_up(size.height, 2), size.height - y)};
    return fmt::format("crop: {{x: {}, y: {}, width: {}, height: {}}}", x, y, size.width,
                       size.height);
  }

  std::string resize(Size& size) {
    size = {between(divide_up(size.width, 8), 3 * size.width / 2),
            between(divide_up(size.height, 8), 3 * size.height / 2)};
    return fmt::format("resize: {{width: {}, height: {}, fit: stretch, filter: {}}}", size.width,
                       size.height, one_of({"lanczos3", "cubic", "linear", "box", "nearest"}));
  }

  std::mt19937_64 random_;
};

}  // namespace millrace::test
