#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include "core/geometry.hpp"

namespace millrace {

/// A non-owning view of a rectangle of an image. Bands are interleaved, in the host's byte order.
struct PixelView {
  std::byte* data = nullptr;  ///< The top left pixel of `rect`.
  Rect rect;
  std::int64_t pixel_bytes = 0;
  std::int64_t pitch_bytes = 0;

  /// A view of rows that follow each other with no gap.
  static PixelView tight(std::byte* data, const Rect& rect, std::int64_t pixel_bytes) {
    return {data, rect, pixel_bytes, rect.width * pixel_bytes};
  }

  std::int64_t row_bytes() const { return rect.width * pixel_bytes; }
  /// Rows count from the top of the view.
  std::byte* row(std::int64_t index) const { return data + index * pitch_bytes; }
  /// A row of a view that is aligned for its samples.
  template <typename Sample>
  std::span<Sample> samples(std::int64_t index) const {
    return {reinterpret_cast<Sample*>(row(index)), row_bytes() / sizeof(Sample)};
  }

  /// `inner` is in the image's coordinates, and lies inside `rect`.
  PixelView subview(const Rect& inner) const {
    return {row(inner.y - rect.y) + (inner.x - rect.x) * pixel_bytes, inner, pixel_bytes,
            pitch_bytes};
  }
};

/// Narrows both views to their intersection. The results are empty if the views do not overlap.
inline std::pair<PixelView, PixelView> overlap_of(const PixelView& one, const PixelView& other) {
  const Rect shared = intersection(one.rect, other.rect);
  if (shared.empty()) {
    return {};
  }
  return {one.subview(shared), other.subview(shared)};
}

/// Copies the pixels that both views cover.
inline void copy_overlap(const PixelView& from, const PixelView& to) {
  const auto [source, target] = overlap_of(from, to);
  for (std::int64_t row = 0; row < source.rect.height; ++row) {
    std::memcpy(target.row(row), source.row(row), source.row_bytes());
  }
}

/// Works like copy_overlap(), but bypasses the CPU's cache where it can. This is faster for a
/// target that no core will read soon, such as an upload buffer.
void copy_overlap_nontemporal(const PixelView& from, const PixelView& to);

/// Reverses the byte order of each word. It is inline, so that a constant width unrolls the loop.
inline void swap_bytes(std::span<std::byte> words, std::size_t word_bytes) {
  for (std::size_t at = 0; at < words.size(); at += word_bytes) {
    std::ranges::reverse(words.subspan(at, word_bytes));
  }
}

}  // namespace millrace
