#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "tests/support/pictures.hpp"

// Test pictures, each of which exercises a different path of the deflate kernels. They are the same
// on every run.
namespace millrace::test {

using Shader = std::function<double(std::int64_t x, std::int64_t y, int band)>;

Picture painted(const ImageInfo& info, const Shader& shader);
Picture random_bytes(const ImageInfo& info);
/// Each band has a value of its own.
Picture one_colour(const ImageInfo& info);
/// Waves with a sensor's noise on them, between 0 and 127.
Picture grainy(const ImageInfo& info);

/// Makes a one-band uint8 picture that the predictor turns into these bytes, as a single tile.
Picture predicting_to(Size size, std::span<const std::uint8_t> bytes);

}  // namespace millrace::test
