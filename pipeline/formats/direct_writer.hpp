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

/// The writer of a sink that stores what a function makes of each block, in place of its pixels.
template <typename Reduced>
class ReducingWriter final : public BlockWriter {
 public:
  using Reduce = std::function<Reduced(std::int64_t index, const PixelView& pixels)>;
  using Store = std::function<void(std::int64_t index, Reduced reduced)>;

  ReducingWriter(Reduce reduce, Store store)
      : reduce_(std::move(reduce)), store_(std::move(store)) {}

  void encode(std::int64_t index, const PixelView& pixels) override {
    index_ = index;
    reduced_ = reduce_(index, pixels);
  }
  void write() override { store_(index_, std::exchange(reduced_, {})); }

 private:
  Reduce reduce_;
  Store store_;
  std::int64_t index_ = 0;
  Reduced reduced_;
};

}  // namespace millrace::formats
