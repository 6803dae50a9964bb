#include "tests/codecs/contents.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

namespace millrace::test {
namespace {

void set_sample(std::byte* sample, SampleType type, double value) {
  const auto single = static_cast<float>(value);
  const auto whole = static_cast<std::int64_t>(value);
  if (type == SampleType::float64) {
    std::memcpy(sample, &value, sizeof(value));
  } else if (type == SampleType::float32) {
    std::memcpy(sample, &single, sizeof(single));
  } else {
    std::memcpy(sample, &whole, traits(type).bytes);
  }
}

}  // namespace

Picture painted(const ImageInfo& info, const Shader& shader) {
  Picture picture = Picture::blank(info);
  std::byte* sample = picture.bytes.data();
  for (std::int64_t y = 0; y < info.size.height; ++y) {
    for (std::int64_t x = 0; x < info.size.width; ++x) {
      for (int band = 0; band < info.bands; ++band) {
        set_sample(sample, info.type, shader(x, y, band));
        sample += traits(info.type).bytes;
      }
    }
  }
  return picture;
}

Picture random_bytes(const ImageInfo& info) {
  Picture picture = Picture::blank(info);
  std::mt19937 random(1);
  std::ranges::generate(picture.bytes, [&] { return static_cast<std::byte>(random()); });
  return picture;
}

Picture one_colour(const ImageInfo& info) {
  return painted(info, [](std::int64_t, std::int64_t, int band) { return 100.3 - 31 * band; });
}

Picture grainy(const ImageInfo& info) {
  std::mt19937 random(2);
  const auto grain = [&] { return static_cast<double>(random() % 8000) / 1000; };
  return painted(info, [&](std::int64_t x, std::int64_t y, int band) {
    const double wave = std::sin(static_cast<double>(x * (band + 2) + 3 * y) / 90);
    return 55 + 50 * wave + grain() + grain();
  });
}

Picture predicting_to(Size size, std::span<const std::uint8_t> bytes) {
  std::uint8_t sum = 0;
  return painted(image_of(size), [&](std::int64_t x, std::int64_t y, int) {
    sum = static_cast<std::uint8_t>((x == 0 ? 0 : sum) + bytes[y * size.width + x]);
    return sum;
  });
}

}  // namespace millrace::test
