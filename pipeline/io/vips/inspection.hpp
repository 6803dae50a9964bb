#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/geometry.hpp"
#include "core/metadata.hpp"
#include "io/file.hpp"

// A look at a file's own bytes, for what libvips would misread or leave out and not report.
namespace millrace::io::vips {

/// Bytes that libvips is shown in place of the file's.
struct Patch {
  std::int64_t offset = 0;
  std::string bytes;
};

struct Inspection {
  std::optional<double> white;
  /// The depth of samples that libvips shifts up to 16 bits.
  std::optional<int> stored_bits;
  /// If the codec holds no more than this many rows, of an image that it does not stream.
  std::optional<std::int64_t> held_rows;
  /// EXIF is as it is stored. With a palette, `index_patch` makes each index its own colour.
  Metadata metadata;
  Patch index_patch;
  bool has_clear_entries = false;  ///< In its palette.
  std::vector<std::string> unread_metadata;
};

/// Each refuses a file that is damaged, or that libvips would misread.
Inspection inspect_png(const File& file);
Inspection inspect_jpeg(const File& file);
Inspection inspect_pnm(const File& file);
Inspection inspect_jpeg_2000(const File& file);
Inspection inspect_jpeg_xl(const File& file);

constexpr std::string_view jpeg_2000_codestream_start = "\xFF\x4F\xFF\x51";

/// These two refuse a file that ends too soon.
std::string bytes_at(const File& file, std::int64_t offset, std::int64_t count);
std::int64_t big_endian_at(const File& file, std::int64_t offset, std::int64_t count);

/// libvips takes a side that is out of its range for 1.
void check_size(const File& file, Size size);
[[noreturn]] void fail_too_many_pixels(const File& file, Size size);

}  // namespace millrace::io::vips
