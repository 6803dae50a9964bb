#pragma once

#include <fmt/format.h>

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "core/geometry.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {

/// The random choices of one case of a property test. `--rng-seed N` gives other cases.
class Random {
 public:
  explicit Random(int case_number) : bits_(std::uint64_t{Catch::rngSeed()} << 32 | case_number) {}

  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(bits_() % (most - least + 1));
  }

  /// Draws a number so that every order of magnitude is as likely as any other.
  std::int64_t magnitude(std::int64_t least, std::int64_t most) {
    const double share = static_cast<double>(between(0, 1000)) / 1000;
    return std::llround(std::pow(least, 1 - share) * std::pow(most, share));
  }

  template <typename Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }

  /// Draws arguments for a stage whose halo or result's size they decide, and updates `size` to
  /// that of the result. Returns nothing for any other stage.
  std::optional<std::string> arguments(std::string_view stage, Size& size) {
    const char* edge = one_of({"clamp", "mirror", "zero"});
    if (stage == "gaussian_blur") {
      return fmt::format("{{sigma: {}, edge: {}}}", magnitude(1, 30), edge);
    }
    if (stage == "unsharp") {
      return fmt::format("{{sigma: 1.{}, edge: {}}}", between(0, 9), edge);
    }
    if (stage == "median") {
      return fmt::format("{{radius: {}, edge: {}}}", between(1, 2), edge);
    }
    if (stage == "convolve") {
      return fmt::format("{{mask: {}, edge: {}}}",
                         one_of({"[[1, 2, 3, 4, 5]]", "[[1], [-3], [4]]"}), edge);
    }
    if (stage == "kernel") {
      return fmt::format(
          "{{radius: {0}, edge: {1}, code: 'void pixel(Pixel p) {{ for (int b = 0; b < BANDS; b++) "
          "put(p, b, get(p, {0}, -{0}, b) - get(p, -{0}, {0}, b)); }}'}}",
          between(1, 4), edge);
    }
    if (stage == "crop") {
      return crop(size);
    }
    if (stage == "resize") {
      return resize(size);
    }
    return std::nullopt;
  }

  /// Draws a chain that suits any image of that size, with stages as a job file has them. Some
  /// stages read the input again, so the chain's graph may fork.
  std::vector<std::string> chain(Size size, std::int64_t length) {
    const Size input_size = size;
    std::vector<std::string> stages;
    while (std::ssize(stages) < length) {
      const char* name =
          one_of({"gaussian_blur", "unsharp", "median", "convolve", "crop", "resize", "", "", ""});
      if (const std::optional<std::string> drawn = arguments(name, size)) {
        stages.push_back(fmt::format("{}: {}", name, *drawn));
      } else {
        const char* formula =
            size == input_size ? "expr: (v - input) * y + x" : "expr: v * 0.7 + x - y";
        stages.emplace_back(one_of({formula, formula, formula, "gamma: 2.2", "linearize"}));
      }
    }
    return stages;
  }

 private:
  std::string crop(Size& size) {
    const std::int64_t x = between(0, size.width / 3);
    const std::int64_t y = between(0, size.height / 3);
    size = {between(divide_up(size.width, 2), size.width - x),
            between(divide_up(size.height, 2), size.height - y)};
    return fmt::format("{{x: {}, y: {}, width: {}, height: {}}}", x, y, size.width, size.height);
  }

  std::string resize(Size& size) {
    size = {between(divide_up(size.width, 8), 3 * size.width / 2),
            between(divide_up(size.height, 8), 3 * size.height / 2)};
    return fmt::format("{{width: {}, height: {}, fit: stretch, filter: {}}}", size.width,
                       size.height, one_of({"lanczos3", "cubic", "linear", "box", "nearest"}));
  }

  std::mt19937_64 bits_;
};

}  // namespace millrace::test
