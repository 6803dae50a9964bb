// Each pixel depends on the one before, so it is the bytes of one pixel that are done side by side.
#include "formats/png/filters.hpp"

#include <cstring>

namespace millrace::formats::png {
namespace {

/// The largest pixel. The lanes past a smaller one hold anything, and the next pixel covers them.
constexpr int lanes = 8;
using Bytes = std::uint8_t __attribute__((vector_size(lanes)));
using Pixel = std::int16_t __attribute__((vector_size(2 * lanes)));

enum class Filter : std::uint8_t { none, sub, up, average, paeth };

struct Neighbours {
  Pixel left;
  Pixel above;
  Pixel corner;
};

Pixel load(const std::uint8_t* from) {
  Bytes bytes;
  std::memcpy(&bytes, from, lanes);
  return __builtin_convertvector(bytes, Pixel);
}

void store(Pixel pixel, std::uint8_t* to) {
  const Bytes bytes = __builtin_convertvector(pixel, Bytes);
  std::memcpy(to, &bytes, lanes);
}

Pixel magnitude(Pixel value) {
  return value > -value ? value : -value;
}

/// Whichever is nearest to left + above - corner, and the first of them in a tie.
Pixel paeth(const Neighbours& near) {
  const Pixel across = near.above - near.corner;
  const Pixel down = near.left - near.corner;
  const Pixel from_above = magnitude(down);
  const Pixel from_corner = magnitude(across + down);
  const Pixel from_other = from_above < from_corner ? from_above : from_corner;
  const Pixel other = from_above > from_corner ? near.corner : near.above;
  return magnitude(across) > from_other ? other : near.left;
}

}  // namespace

Unfiltering::Unfiltering(std::int64_t width, std::int64_t pixel_bytes)
    : pixel_bytes_(pixel_bytes),
      row_bytes_(width * pixel_bytes),
      stored_(row_bytes_ + lanes),
      row_(stored_.size()),
      above_(stored_.size()) {}

template <typename Prediction>
void Unfiltering::add(const Prediction& prediction) {
  // Copies, since a store of bytes might change any member.
  const std::uint8_t* const stored = &stored_[1];
  const std::uint8_t* const above = above_.data();
  std::uint8_t* const row = row_.data();
  Neighbours near{};
  for (std::int64_t at = 0, step = pixel_bytes_, end = row_bytes_; at < end; at += step) {
    near.corner = near.above;
    near.above = load(above + at);
    near.left = (load(stored + at) + prediction(near)) & UINT8_MAX;
    store(near.left, row + at);
  }
}

bool Unfiltering::undo() {
  row_.swap(above_);
  switch (static_cast<Filter>(stored_.front())) {
    case Filter::none:
      add([](const Neighbours& /*near*/) { return Pixel{}; });
      return true;
    case Filter::sub:
      add([](const Neighbours& near) { return near.left; });
      return true;
    case Filter::up:
      add([](const Neighbours& near) { return near.above; });
      return true;
    case Filter::average:
      add([](const Neighbours& near) { return (near.left + near.above) >> 1; });
      return true;
    case Filter::paeth:
      add([](const Neighbours& near) { return paeth(near); });
      return true;
  }
  return false;
}

}  // namespace millrace::formats::png
