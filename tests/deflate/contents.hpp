#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "tests/support/pictures.hpp"

// Pictures that each lead the deflate kernels down another path. They are the same on every run.
namespace millrace::test {

using Shader = std::function<double(std::int64_t x, std::int64_t y, int band)>;

Picture painted(const ImageInfo& info, const Shader& shader);
Picture random_bytes(const ImageInfo& info);
/// Each band has a value of its own.
Picture one_colour(const ImageInfo& info);
/// Waves with a sensor's noise on them, between 0 and 127.
Picture grainy(const ImageInfo& info);

/// One band of uint8, which has these bytes after the predictor if it is written as one tile.
Picture predicting_to(Size size, std::span<const std::uint8_t> bytes);

}  // namespace millrace::test
