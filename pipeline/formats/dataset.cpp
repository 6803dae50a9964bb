#include "formats/dataset.hpp"

#include <algorithm>

#include "core/units.hpp"

namespace millrace::formats {

void check_limits(const storage::File& file, const ImageInfo& info) {
  const Size size = info.size;
  if (size.width < 1 || size.height < 1 || size.width > max_side_px || size.height > max_side_px ||
      size.area() > max_area_px) {
    file.fail("the header claims {}x{} pixels; the limits are 1 to {} a side and {} in all",
              size.width, size.height, max_side_px, max_area_px);
  }
  if (info.bands < 1 || info.bands > max_bands) {
    file.fail("the header claims {} bands; the limit is {}", info.bands, max_bands);
  }
}

void check_level(const storage::File& file, int level, std::int64_t count) {
  if (level < 0 || level >= count) {
    file.fail("there is no level {}; it has {}", level,
              count == 1 ? "only level 0" : fmt::format("levels 0 to {}", count - 1));
  }
}

void check_full_size(const storage::File& file, int level, std::string_view format) {
  if (level != 0) {
    file.fail("there is no level {}; a {} is read at its full size only, so use a `resize` stage",
              level, format);
  }
}

std::int64_t rows_per_block(const ImageInfo& info) {
  const std::int64_t row_bytes = info.size.width * info.pixel_bytes();
  return std::clamp<std::int64_t>(512 * kib / row_bytes, 1, info.size.height);
}

int colour_bands(Colour colour) {
  if (colour == Colour::grey) {
    return 1;
  }
  return colour == Colour::rgb ? 3 : 4;
}

}  // namespace millrace::formats
