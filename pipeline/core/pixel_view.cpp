#include "core/pixel_view.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace millrace {

#ifdef __SSE2__

namespace {

constexpr std::int64_t line_bytes = 64;
constexpr std::int64_t vector_bytes = sizeof(__m128i);

/// Copies a row with non-temporal stores, and prefetches `next`. The ends of the row are copied as
/// usual, because a non-temporal store to part of a cache line is slow.
void copy_row_nontemporal(std::byte* to, const std::byte* from, std::int64_t bytes,
                          const std::byte* next) {
  const auto misalignment =
      static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(to) % line_bytes);
  std::int64_t done = std::min(bytes, (line_bytes - misalignment) % line_bytes);
  std::memcpy(to, from, done);
  for (; done + line_bytes <= bytes; done += line_bytes) {
    __builtin_prefetch(next + done);
    for (std::int64_t at = done; at < done + line_bytes; at += vector_bytes) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
    }
  }
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace

void copy_overlap_nontemporal(const PixelView& from, const PixelView& to) {
  const auto [source, target] = overlap_of(from, to);
  for (std::int64_t row = 0; row < source.rect.height; ++row) {
    copy_row_nontemporal(target.row(row), source.row(row), source.row_bytes(),
                         source.row(std::min(row + 2, source.rect.height - 1)));
  }
  _mm_sfence();
}

#else

void copy_overlap_nontemporal(const PixelView& from, const PixelView& to) {
  copy_overlap(from, to);
}

#endif

}  // namespace millrace
