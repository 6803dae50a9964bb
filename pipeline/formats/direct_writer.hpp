#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "formats/dataset.hpp"

namespace millrace::formats {

/// The writer of a sink that has nothing to encode in advance. It passes each block's pixels
/// straight to a function that stores them.
class DirectWriter final : public BlockWriter {
 public:
  using StoreBlock = std::function<void(std::int64_t index, const PixelView& pixels)>;

  explicit DirectWriter(StoreBlock store) : store_(std::move(store)) {}

  void encode(std::int64_t index, const PixelView& pixels) override {
    index_ = index;
    pixels_ = pixels;
  }
  void write() override { store_(index_, pixels_); }

 private:
  StoreBlock store_;
  std::int64_t index_ = 0;
  PixelView pixels_;
};

}  // namespace millrace::formats
