#pragma once

#include <cstdint>
#include <memory>
#include <vector>
#include "core/geometry.hpp"
#include "formats/jpeg2000/excerpt.hpp"
#include "storage/file.hpp"

namespace millrace::formats::jpeg2000 {

/// A view of some samples of one component, stored row by row without gaps.
struct Samples {
  Rect rect;
  std::int32_t* values = nullptr;

  std::int32_t* at(std::int64_t x, std::int64_t y) const {
    return values + (y - rect.y) * rect.width + (x - rect.x);
  }
};

struct DecodedExcerpt {
  std::vector<Samples> components;  ///< One is empty if the area has no sample of it.
  std::shared_ptr<void> owner;      ///< It keeps the samples alive.
};

/// Decodes an excerpt's area with OpenJPEG. With `threads` of 1, the caller's thread does the work.
DecodedExcerpt decode_excerpt(const storage::File& file, const Excerpt& excerpt,
                              std::span<const Component> components, int threads);

}  // namespace millrace::formats::jpeg2000
