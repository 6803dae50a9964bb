#include <tiff.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "core/units.hpp"
#include "formats/metadata/ifd.hpp"
#include "formats/tiff/driver.hpp"
#include "tests/fuzz/targets/common.hpp"
#include "tests/fuzz/targets/targets.hpp"

namespace millrace::fuzz {
namespace {

/// A run's budget would refuse a larger block.
constexpr std::int64_t largest_block_bytes = 2 * mib;
constexpr std::int64_t largest_worker_bytes = 64 * mib;

/// Six pages of 2 x 2, whose pixels are the first bytes of the file.
storage::File stack_described_by(std::string_view description) {
  constexpr int pages = 6;
  std::string bytes = formats::tiff_header(false, 8);
  for (int page = 0; page < pages; ++page) {
    formats::IfdWriter directory(false);
    directory.set_long(TIFFTAG_IMAGEWIDTH, 2);
    directory.set_long(TIFFTAG_IMAGELENGTH, 2);
    directory.set_shorts(TIFFTAG_BITSPERSAMPLE, {8});
    directory.set_shorts(TIFFTAG_PHOTOMETRIC, {PHOTOMETRIC_MINISBLACK});
    directory.set_long(TIFFTAG_STRIPOFFSETS, 1);
    directory.set_long(TIFFTAG_STRIPBYTECOUNTS, 4);
    if (page == 0) {
      directory.set_text(TIFFTAG_IMAGEDESCRIPTION, description);
    }
    const std::int64_t offset = std::ssize(bytes);
    const std::int64_t next = offset + std::ssize(directory.serialise(offset));
    bytes += directory.serialise(offset, page + 1 < pages ? next : 0);
  }
  return file_in_memory(bytes);
}

/// The pixels of the first two blocks and of one later on, read into memory that holds `filling`.
std::vector<std::byte> read_some_blocks(const formats::BlockSource& source, std::byte filling) {
  const formats::Header& header = source.header();
  const Grid& grid = header.layout.grid;
  const std::int64_t pixel_bytes = header.info.pixel_bytes();
  const std::int64_t last = std::min<std::int64_t>(grid.count() - 1, 8);
  const auto reader = source.reader();
  std::vector<std::byte> pixels;
  for (const std::int64_t index :
       std::set<std::int64_t>{0, std::min<std::int64_t>(1, last), last}) {
    std::vector<std::byte> block(grid.block.area() * pixel_bytes, filling);
    reader->read(index, block);
    const Rect inside = grid.rect(index);
    for (std::int64_t y = 0; y < inside.height; ++y) {
      const auto row = block.begin() + y * grid.block.width * pixel_bytes;
      pixels.insert(pixels.end(), row, row + inside.width * pixel_bytes);
    }
  }
  return pixels;
}

void read_source(const formats::BlockSource& source) {
  const formats::Header& header = source.header();
  const BlockLayout& layout = header.layout;
  ensure(layout.grid.image == header.info.size, "the blocks cover the image");
  ensure(layout.worker_bytes >= 0, "a reader's memory is counted without overflow");
  if (layout.grid.block.area() <= largest_block_bytes / header.info.pixel_bytes() &&
      layout.worker_bytes <= largest_worker_bytes) {
    const auto first = read_some_blocks(source, std::byte{0});
    const auto second = read_some_blocks(source, std::byte{0xff});
    ensure(std::memcmp(first.data(), second.data(), first.size()) == 0, "every pixel is written");
  }
  if (header.info.masked) {
    read_source(*source.open_mask());
  }
}

/// Reads the first and the last plane. Returns how many levels there are.
int read_planes(const storage::File& file, const ReadOptions& options) {
  const auto image = formats::tiff::open_image(file.duplicate(), options);
  std::size_t levels = 1;
  for (const std::int64_t page : std::set<std::int64_t>{0, image->planes().count - 1}) {
    const auto plane = image->open_plane(page);
    read_source(*plane);
    levels = std::max(levels, plane->header().levels.size());
  }
  return static_cast<int>(levels);
}

}  // namespace

void try_tiff(std::string_view bytes) {
  storage::File given = file_in_memory(bytes);
  // Text grows and shrinks freely only where no tag states its length.
  const storage::File file =
      formats::tiff::recognises(given) ? std::move(given) : stack_described_by(bytes);
  formats::tiff::is_vendor_slide(file);
  const int levels = read_planes(file, {});
  read_planes(file, {.level = levels - 1, .orient = false, .expand_palette = false});
  // This limit makes the reader stream every strip.
  read_planes(file, {.host_budget_bytes = 1});
}

}  // namespace millrace::fuzz
