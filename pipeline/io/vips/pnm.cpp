#include <algorithm>
#include <charconv>

#include "core/units.hpp"
#include "io/vips/inspection.hpp"

namespace millrace::io::vips {
namespace {

/// Takes the next number off a PNM header, with the spaces and comments before it.
std::int64_t take_pnm_number(const File& file, std::string_view& rest) {
  const auto skip = [&](std::size_t count) { rest.remove_prefix(std::min(count, rest.size())); };
  constexpr std::string_view spaces = " \t\r\n\v\f";
  skip(rest.find_first_not_of(spaces));
  while (rest.starts_with('#')) {
    skip(rest.find('\n'));
    skip(rest.find_first_not_of(spaces));
  }
  std::int64_t number = 0;
  const auto [stop, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
  if (error != std::errc{}) {
    file.fail("the PNM header is cut off or damaged");
  }
  skip(stop - rest.data());
  return number;
}

}  // namespace

Inspection inspect_pnm(const File& file) {
  const std::string start = file.peek(0, 64 * kib);
  std::string_view rest = std::string_view(start).substr(2);
  const Size size{take_pnm_number(file, rest), take_pnm_number(file, rest)};
  check_size(file, size);
  const bool is_bitmap = start.starts_with("P4");
  const std::int64_t highest = is_bitmap ? 255 : take_pnm_number(file, rest);
  if (highest < 255 || highest > 65535) {
    file.fail("PNM with a maximum of {} is not supported; convert it with `pamdepth 255`", highest);
  }
  const std::int64_t header_bytes = std::ssize(start) - std::ssize(rest) + 1;
  const std::int64_t pixel_bytes = (start.starts_with("P6") ? 3 : 1) * (highest == 255 ? 1 : 2);
  const std::int64_t row_bytes = is_bitmap ? divide_up(size.width, 8) : size.width * pixel_bytes;
  const std::int64_t end = header_bytes + size.height * row_bytes;
  if (end > file.size_bytes()) {
    fail_too_many_pixels(file, size);
  }
  if (file.peek(end, 1) == "P") {
    file.fail("PNM with several planes is not supported; split it with `pamsplit`");
  }
  return {.white = static_cast<double>(highest)};
}

}  // namespace millrace::io::vips
