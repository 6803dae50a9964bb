#include "io/vips/loaders.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include "core/units.hpp"
#include "io/image_rules.hpp"
#include "io/vips/library.hpp"

namespace millrace::io::vips {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view codestream_start = "\xFF\x4F\xFF\x51";

bool has_at(std::string_view start, std::size_t offset, std::string_view magic) {
  return start.size() >= offset && start.substr(offset).starts_with(magic);
}

std::int64_t big_endian_at(const File& file, std::int64_t offset, std::int64_t count) {
  std::array<std::byte, 4> room{};
  const std::span<std::byte> bytes = std::span(room).first(count);
  file.read(offset, bytes);
  std::int64_t value = 0;
  for (const std::byte byte : bytes) {
    value = value << 8 | std::to_integer<int>(byte);
  }
  return value;
}

[[noreturn]] void fail_too_many_pixels(const File& file, Size size) {
  file.fail("the header claims {}x{} pixels, more than the file can hold; it is cut off or damaged",
            size.width, size.height);
}

/// libvips takes a side that is out of its range for 1.
void check_size(const File& file, Size size) {
  check_limits(file, {.size = size});
  if (std::max(size.width, size.height) > largest_side_px) {
    file.fail("the header claims {}x{} pixels; only a TIFF may have more than {} a side",
              size.width, size.height, largest_side_px);
  }
}

void check_png(const File& file) {
  const Size size{big_endian_at(file, 16, 4), big_endian_at(file, 20, 4)};
  check_size(file, size);
  // One bit a pixel, at deflate's best ratio.
  constexpr std::int64_t most_pixels_per_byte = 8 * 1032;
  if (size.area() / most_pixels_per_byte > file.size_bytes()) {
    fail_too_many_pixels(file, size);
  }
  // libvips takes an animation for its first frame. A chunk is its length, type, data and checksum.
  constexpr int most_chunks = 10'000;
  std::int64_t offset = 8;
  for (int chunk = 0; chunk < most_chunks && file.peek(offset + 4, 4) != "IDAT"; ++chunk) {
    if (file.peek(offset + 4, 4) == "acTL" && big_endian_at(file, offset + 8, 4) > 1) {
      refuse_frames(file, "PNG", big_endian_at(file, offset + 8, 4));
    }
    offset += 12 + big_endian_at(file, offset, 4);
  }
}

/// libjpeg allocates all of a progressive image before it finds the data missing.
void check_jpeg(const File& file) {
  // A segment is its marker, its length and its content. All else is for libjpeg to judge.
  constexpr int most_segments = 1000;
  std::int64_t offset = 2;
  for (int segment = 0; segment < most_segments; ++segment) {
    const std::string marker = file.peek(offset, 2);
    if (marker == "\xFF\xC0" || marker == "\xFF\xC1" || marker == "\xFF\xC2") {
      const Size size{big_endian_at(file, offset + 7, 2), big_endian_at(file, offset + 5, 2)};
      // These frames have Huffman codes, which take at least a bit for each block of 8x8.
      if (size.area() / (8 * 64) > file.size_bytes()) {
        fail_too_many_pixels(file, size);
      }
      return;
    }
    if (!marker.starts_with('\xFF') || marker == "\xFF\xFF" || marker == "\xFF\xDA") {
      return;
    }
    offset += 2 + big_endian_at(file, offset + 2, 2);
  }
}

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

void check_pnm(const File& file) {
  const std::string start = file.peek(0, 64 * kib);
  std::string_view rest = std::string_view(start).substr(2);
  const Size size{take_pnm_number(file, rest), take_pnm_number(file, rest)};
  check_size(file, size);
  const std::int64_t highest = take_pnm_number(file, rest);
  if (highest != 255 && highest != 65535) {
    file.fail("PNM with a maximum of {} is not supported; convert it with `pamdepth 65535`",
              highest);
  }
  const std::int64_t header_bytes = std::ssize(start) - std::ssize(rest) + 1;
  const std::int64_t bands = start.starts_with("P6") ? 3 : 1;
  const std::int64_t end = header_bytes + size.area() * bands * (highest == 255 ? 1 : 2);
  if (end > file.size_bytes()) {
    fail_too_many_pixels(file, size);
  }
  if (file.peek(end, 1) == "P") {
    file.fail("PNM with several planes is not supported; split it with `pamsplit`");
  }
}

/// Where the codestream begins. A box is its length, its type and its content.
std::int64_t find_codestream(const File& file) {
  if (file.peek(0, 4) == codestream_start) {
    return 0;
  }
  constexpr int most_boxes = 1000;
  std::int64_t offset = 0;
  for (int box = 0; box < most_boxes; ++box) {
    const std::int64_t length = big_endian_at(file, offset, 4);
    const std::string type = file.peek(offset + 4, 4);
    if (type == "jp2c") {
      return offset + (length == 1 ? 16 : 8);
    }
    if (type == "pclr") {
      file.fail("JPEG 2000 with a palette is not supported; convert it with `opj_decompress`");
    }
    offset += type == "jp2h" ? 8 : length;  // The header's content is more boxes.
  }
  file.fail("the JPEG 2000 header is damaged");
}

/// libvips shifts other depths up to 8 or 16 bits, and guesses what further bands mean.
void check_jpeg_2000(const File& file) {
  const std::int64_t start = find_codestream(file);
  const auto side_px = [&](std::int64_t end_offset) {
    return big_endian_at(file, end_offset, 4) - big_endian_at(file, end_offset + 8, 4);
  };
  check_size(file, {side_px(start + 8), side_px(start + 12)});
  const std::int64_t bands_offset = start + 40;
  const std::int64_t bands = big_endian_at(file, bands_offset, 2);
  const auto refuse = [&](const std::string& feature) {
    file.fail("JPEG 2000 with {} is not supported; convert it with `gdal_translate IN OUT.tif`",
              feature);
  };
  if (bands != 1 && bands != 3) {
    refuse(fmt::format("{} bands", bands));
  }
  for (std::int64_t band = 0; band < bands; ++band) {
    const std::int64_t depth = big_endian_at(file, bands_offset + 2 + 3 * band, 1);
    const std::int64_t bits = depth % 128 + 1;
    const bool is_signed = depth >= 128;
    if (is_signed || (bits != 8 && bits != 16)) {
      refuse(fmt::format("{}{}-bit samples", is_signed ? "signed " : "", bits));
    }
  }
}

bool is_heif(std::string_view start) {
  constexpr std::array still_brands{"ftypheic"sv, "ftypheix"sv, "ftypmif1"sv, "ftypavif"sv};
  return std::ranges::any_of(still_brands, [&](auto brand) { return has_at(start, 4, brand); });
}

constexpr std::array loaders{
    Loader{.name = "PNG",
           .operation = "pngload_source",
           .recognises = [](std::string_view start) { return start.starts_with("\x89PNG"); },
           .check = check_png,
           .fixed_bytes = 2 * mib},
    Loader{.name = "JPEG",
           .operation = "jpegload_source",
           .recognises = [](std::string_view start) { return start.starts_with("\xFF\xD8\xFF"); },
           .check = check_jpeg,
           .fixed_bytes = 2 * mib},
    Loader{.name = "PNM",
           .operation = "ppmload_source",
           .recognises =
               [](std::string_view start) {
                 return start.starts_with("P5") || start.starts_with("P6");
               },
           .check = check_pnm,
           .fixed_bytes = 2 * mib},
    Loader{.name = "WebP",
           .operation = "webpload_source",
           .recognises =
               [](std::string_view start) {
                 return start.starts_with("RIFF") && has_at(start, 8, "WEBP");
               },
           .held_bytes_per_sample = 6,
           .fixed_bytes = 4 * mib},
    Loader{.name = "GIF",
           .operation = "gifload_source",
           .recognises = [](std::string_view start) { return start.starts_with("GIF8"); },
           .held_bytes_per_sample = 4,
           .fixed_bytes = 4 * mib},
    Loader{.name = "HEIF",
           .operation = "heifload_source",
           .recognises = is_heif,
           .held_bytes_per_sample = 8,
           .fixed_bytes = 32 * mib},
    Loader{.name = "JPEG 2000",
           .operation = "jp2kload_source",
           .recognises =
               [](std::string_view start) {
                 return has_at(start, 4, "jP  ") || start.starts_with(codestream_start);
               },
           .check = check_jpeg_2000,
           .held_bytes_per_sample = 10,
           .fixed_bytes = 8 * mib},
};

struct ForeignFormat {
  std::size_t offset;
  std::string_view magic;
  std::string_view name;
  std::string_view converter;
};

/// Formats that people will try, and that libvips would render, rescale or cut to one frame.
constexpr std::array foreign_formats{
    ForeignFormat{0, "%PDF", "PDF", "vips copy"},
    ForeignFormat{0, "<svg", "SVG", "vips copy"},
    ForeignFormat{0, "<?xml", "XML, such as SVG,", "vips copy"},
    ForeignFormat{0, "<VRTDataset", "VRT", "gdal_translate"},
    ForeignFormat{0, "\xFF\x0A", "JPEG XL", "vips copy"},
    ForeignFormat{4, "JXL ", "JPEG XL", "vips copy"},
    ForeignFormat{0, "\x76\x2F\x31\x01", "OpenEXR", "vips copy"},
    ForeignFormat{0, "SIMPLE  =", "FITS", "gdal_translate"},
    ForeignFormat{0, "BM", "BMP", "vips copy"},
};

}  // namespace

const Loader& find_loader(const File& file) {
  const std::string start = file.peek(0, 16);
  if (start.empty()) {
    file.fail("the file is empty");
  }
  std::string names = "TIFF";
  for (const Loader& loader : loaders) {
    if (loader.recognises(start)) {
      return loader;
    }
    names += fmt::format(", {}", loader.name);
  }
  for (const ForeignFormat& format : foreign_formats) {
    if (has_at(start, format.offset, format.magic)) {
      file.fail("{} is not supported; convert it with `{} IN OUT.tif`", format.name,
                format.converter);
    }
  }
  file.fail(
      "not a format that Millrace reads ({}); if it is an image, convert it with `vips copy IN "
      "OUT.tif` or `gdal_translate IN OUT.tif`",
      names);
}

void refuse_frames(const File& file, std::string_view format, std::int64_t count) {
  file.fail(
      "{} with several planes ({} frames or pages) is not supported; save each as a file of its "
      "own",
      format, count);
}

}  // namespace millrace::io::vips
