#include "formats/vips/inspection.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "core/units.hpp"
#include "formats/dataset.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/vips/library.hpp"

namespace millrace::formats::vips {
namespace {

/// These two functions read from a header, and refuse a file that ends too soon.
std::string bytes_at(const storage::File& file, std::int64_t offset, std::int64_t count) {
  if (count > file.size_bytes() - offset) {
    file.fail("the file is cut off or damaged: its header reaches past its end");
  }
  return file.peek(offset, count);
}

constexpr std::int64_t bmp_file_header_bytes = 14;

/// Reads a palette. `table` lies at `offset` in the file, and has blue, green and red in each
/// entry.
void read_bmp_palette(std::int64_t offset, std::string table, std::size_t entry_bytes,
                      Inspection& found) {
  auto& palette = found.metadata.palette;
  for (std::size_t at = 0; at + entry_bytes <= table.size(); at += entry_bytes) {
    const auto wide = [&](std::size_t colour) {
      return static_cast<std::uint16_t>(257 * unpack(part_of(table, at + colour, 1)));
    };
    palette.push_back({wide(2), wide(1), wide(0)});
    table.replace(at, 3, 3, static_cast<char>(at / entry_bytes));
  }
  found.index_patch = {offset, std::move(table)};
  const auto is_grey = [](const auto& entry) { return std::ranges::count(entry, entry[0]) == 3; };
  found.colour_bands = std::ranges::all_of(palette, is_grey) ? 1 : 3;
}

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

/// Checks the samples of a text PNM, since libvips takes a missing or malformed sample for 0.
/// Returns the first byte after the samples and their spaces. In a bitmap, every digit is a sample.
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

Inspection inspect_bmp(const storage::File& file) {
  const auto field = [&](std::int64_t offset, std::int64_t bytes) -> std::int64_t {
    return static_cast<std::int32_t>(unpack(bytes_at(file, offset, bytes), std::endian::little));
  };
  // The oldest header has narrower fields, and none after the depth.
  const std::int64_t header_bytes = field(bmp_file_header_bytes, 4);
  const bool is_oldest = header_bytes == 12;
  const Size size =
      is_oldest ? Size{field(18, 2), field(20, 2)} : Size{field(18, 4), std::abs(field(22, 4))};
  check_size(file, size);
  const std::int64_t bits = field(is_oldest ? 24 : 28, 2);
  const std::int64_t compression = is_oldest ? 0 : field(30, 4);
  const bool is_plain = compression == 0 || compression == 3 || compression == 6;
  const std::int64_t pixel_bytes = is_plain
                                       ? (size.height - 1) * 4 * divide_up(size.width * bits, 32) +
                                             divide_up(size.width * bits, 8)
                                       : field(34, 4);
  if (field(10, 4) + pixel_bytes > file.size_bytes()) {
    fail_too_many_pixels(file, size);
  }

  Inspection found{.colour_bands = 3};
  if (!is_oldest) {
    found.metadata.set_resolution(
        resolution_per_metre(static_cast<double>(field(38, 4)), static_cast<double>(field(42, 4))));
  }
  if (bits >= 1 && bits <= 8) {
    const std::int64_t used = is_oldest ? 0 : field(46, 4);
    const std::int64_t entries = used > 0 ? std::min<std::int64_t>(used, 256) : 1 << bits;
    const std::int64_t entry_bytes = is_oldest ? 3 : 4;
    const std::int64_t offset = bmp_file_header_bytes + header_bytes;
    const std::int64_t room_bytes = std::max<std::int64_t>(field(10, 4) - offset, 0);
    read_bmp_palette(offset, file.peek(offset, std::min(entries * entry_bytes, room_bytes)),
                     entry_bytes, found);
  }
  return found;
}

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
    // libvips needs spaces between the digits, but the format does not.
    found.spaced_from = header_bytes;
  }
  return found;
}

}  // namespace millrace::formats::vips
