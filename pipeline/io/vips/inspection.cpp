#include "io/vips/inspection.hpp"

#include <algorithm>

#include "io/image_rules.hpp"
#include "io/metadata/bytes.hpp"
#include "io/vips/library.hpp"

namespace millrace::io::vips {

std::string bytes_at(const File& file, std::int64_t offset, std::int64_t count) {
  if (count > file.size_bytes() - offset) {
    file.fail("the file is cut off or damaged: its header reaches past its end");
  }
  return file.peek(offset, count);
}

std::int64_t big_endian_at(const File& file, std::int64_t offset, std::int64_t count) {
  return static_cast<std::int64_t>(unpack(bytes_at(file, offset, count)));
}

void fail_too_many_pixels(const File& file, Size size) {
  file.fail("the header claims {}x{} pixels, more than the file can hold; it is cut off or damaged",
            size.width, size.height);
}

void check_size(const File& file, Size size) {
  check_limits(file, {.size = size});
  if (std::max(size.width, size.height) > largest_side_px) {
    file.fail("the header claims {}x{} pixels; only a TIFF may have more than {} a side",
              size.width, size.height, largest_side_px);
  }
}

}  // namespace millrace::io::vips
