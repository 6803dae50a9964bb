#include "formats/vips/inspection.hpp"

#include <algorithm>
#include <cmath>

#include "formats/dataset.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/vips/library.hpp"

namespace millrace::formats::vips {

Depth Depth::stretched(int bits) {
  const double full = bits > 8 ? UINT16_MAX : UINT8_MAX;
  return {.stored_white = (1 << bits) - 1.0, .loaded_white = full, .picture_white = full};
}

Resolution resolution_per_metre(double across, double down) {
  const auto per_inch = [](double per_metre) { return std::round(per_metre / inches_per_metre); };
  const auto was_per_inch = [&](double per_metre) {
    constexpr double finest_scan = 9600;
    return per_inch(per_metre) <= finest_scan &&
           std::abs(per_inch(per_metre) * inches_per_metre - per_metre) < 1;
  };
  return was_per_inch(across) && was_per_inch(down)
             ? Resolution{per_inch(across), per_inch(down), ResolutionUnit::inch}
             : Resolution{across / 100, down / 100, ResolutionUnit::centimetre};
}

void fail_damaged(const storage::File& file, std::string_view format, std::string_view reason) {
  file.fail("the {} file is cut off or damaged ({})", format, reason);
}

std::string bytes_at(const storage::File& file, std::int64_t offset, std::int64_t count) {
  if (count > file.size_bytes() - offset) {
    file.fail("the file is cut off or damaged: its header reaches past its end");
  }
  return file.peek(offset, count);
}

std::int64_t big_endian_at(const storage::File& file, std::int64_t offset, std::int64_t count) {
  return static_cast<std::int64_t>(unpack(bytes_at(file, offset, count)));
}

void fail_too_many_pixels(const storage::File& file, Size size) {
  file.fail("the header claims {}x{} pixels, more than the file can hold; it is cut off or damaged",
            size.width, size.height);
}

void check_size(const storage::File& file, Size size) {
  check_limits(file, {.size = size});
  if (std::max(size.width, size.height) > largest_side_px) {
    file.fail("the header claims {}x{} pixels; only a TIFF may have more than {} a side",
              size.width, size.height, largest_side_px);
  }
}

}  // namespace millrace::formats::vips
