#include <algorithm>
#include <charconv>

#include "core/units.hpp"
#include "formats/vips/inspection.hpp"
#include "storage/file.hpp"

namespace millrace::formats::vips {
namespace {

/// Takes the next number off a PNM header, with the spaces and comments before it.
std::int64_t take_pnm_number(const storage::File& file, std::string_view& rest) {
  const auto skip = [&](std::size_t count) { rest.remove_prefix(std::min(count, rest.size())); };
  constexpr std::string_view spaces = " \t\r\n\v\f";
  skip(rest.find_first_not_of(spaces));
  while (rest.starts_with('#')) {
    skip(rest.find_first_of("\r\n"));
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

/// The first byte that is not white space or part of a comment, starting with `byte`.
int skip_pnm_spaces(storage::ByteStream& bytes, int byte) {
  bool is_comment = false;
  for (; byte != storage::ByteStream::end; byte = bytes.next()) {
    is_comment = byte == '#' || (is_comment && byte != '\n');
    if (!is_comment && byte != ' ' && (byte < '\t' || byte > '\r')) {
      break;
    }
  }
  return byte;
}

/// libvips takes a sample that is missing or is not a number for 0. Returns the byte that follows
/// the last sample and its spaces. In a bitmap, every digit is a sample.
int check_text_samples(const storage::File& file, std::int64_t offset, std::int64_t count,
                       std::int64_t highest, bool is_bitmap) {
  storage::ByteStream bytes(file, offset);
  int byte = skip_pnm_spaces(bytes, bytes.next());
  for (std::int64_t index = 0; index < count; ++index) {
    std::int64_t value = 0;
    bool has_digit = false;
    for (; byte >= '0' && byte <= '9' && value <= highest && !(is_bitmap && has_digit);
         byte = bytes.next()) {
      value = 10 * value + (byte - '0');
      has_digit = true;
    }
    if (!has_digit || value > highest) {
      fail_damaged(file, "PNM",
                   fmt::format("sample {} of {} is missing, or is not a number from 0 to {}",
                               index + 1, count, highest));
    }
    byte = skip_pnm_spaces(bytes, byte);
  }
  return byte;
}

}  // namespace

Inspection inspect_pnm(const storage::File& file) {
  const std::string start = file.peek(0, 64 * kib);
  std::string_view rest = std::string_view(start).substr(2);
  const Size size{take_pnm_number(file, rest), take_pnm_number(file, rest)};
  check_size(file, size);
  // P1 to P3 are a bitmap, grey and colour as text. P4 to P6 are the same in binary.
  const int variant = start[1] - '1';
  const bool is_text = variant < 3;
  const bool is_bitmap = variant % 3 == 0;
  const std::int64_t row_samples = size.width * (variant % 3 == 2 ? 3 : 1);
  const std::int64_t highest = is_bitmap ? 1 : take_pnm_number(file, rest);
  if (highest < 1 || highest > UINT16_MAX) {
    fail_damaged(file, "PNM", fmt::format("its maximum is {}, not 1 to 65535", highest));
  }
  const std::int64_t header_bytes = std::ssize(start) - std::ssize(rest);
  const std::int64_t row_bytes =
      is_bitmap ? divide_up(size.width, 8) : row_samples * (highest > UINT8_MAX ? 2 : 1);
  const std::int64_t end = header_bytes + 1 + size.height * (is_text ? row_samples : row_bytes);
  if (end > file.size_bytes()) {
    fail_too_many_pixels(file, size);
  }
  if (is_text ? check_text_samples(file, header_bytes, size.height * row_samples, highest,
                                   is_bitmap) == 'P'
              : file.peek(end, 1) == "P") {
    file.fail("PNM with several planes is not supported; split it with `pamsplit`");
  }
  const auto white = static_cast<double>(highest);
  Inspection found{.depth = Depth{.stored_white = white,
                                  .loaded_white = is_bitmap ? UINT8_MAX : white,
                                  .picture_white = std::max<double>(white, UINT8_MAX),
                                  .is_inverted = is_bitmap}};
  if (is_text && is_bitmap) {
    found.spaced_from = header_bytes;  // libvips needs spaces that the format does not.
  }
  return found;
}

}  // namespace millrace::formats::vips
