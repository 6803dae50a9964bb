#include "io/tiff/storage.hpp"

#include <algorithm>

#include "io/tiff/description.hpp"
#include "io/tiff/tag_reader.hpp"

namespace millrace::io::tiff {
namespace {

Size read_tile_size(const TagReader& tags, const ImageInfo& info) {
  const Size tile{tags.value<std::uint32_t>(TIFFTAG_TILEWIDTH, 0),
                  tags.value<std::uint32_t>(TIFFTAG_TILELENGTH, 0)};
  if (tile.width < 1 || tile.height < 1 ||
      tile.height > max_tile_bytes / (tile.width * info.pixel_bytes())) {
    tags.file().fail("the header claims tiles of {}x{} pixels; the limit is {} a tile", tile.width,
                     tile.height, format_bytes(max_tile_bytes));
  }
  return tile;
}

Size read_strip_size(const TagReader& tags, const ImageInfo& info) {
  const std::int64_t rows = tags.value<std::uint32_t>(TIFFTAG_ROWSPERSTRIP, UINT32_MAX);
  return {info.size.width, std::clamp<std::int64_t>(rows, 1, info.size.height)};
}

Predictor read_predictor(const TagReader& tags, const ImageInfo& info, const Decoding* decoding) {
  if (decoding == nullptr || !decoding->takes_predictor) {
    return Predictor::none;
  }
  const auto value = tags.value<std::uint16_t>(TIFFTAG_PREDICTOR, PREDICTOR_NONE);
  const int highest = traits(info.type).is_float ? PREDICTOR_FLOATINGPOINT : PREDICTOR_HORIZONTAL;
  if (value < PREDICTOR_NONE || value > highest) {
    tags.file().fail("the TIFF header is damaged: there is no predictor {} for {} samples", value,
                     traits(info.type).name);
  }
  return static_cast<Predictor>(value);
}

[[noreturn]] void fail_impossible_size(const File& file, const Storage& storage) {
  file.fail(
      "the header claims {}x{} pixels, more than the file's {}s can hold; it is damaged or cut off",
      storage.segments.image.width, storage.segments.image.height, storage.segment_name());
}

Extent read_extent(const TagReader& tags, const Storage& storage, std::uint32_t index,
                   std::uint64_t file_bytes) {
  int failed = 0;
  const std::uint64_t offset = TIFFGetStrileOffsetWithErr(tags.handle(), index, &failed);
  if (failed != 0) {
    tags.fail_damaged();
  }
  const std::uint64_t stated = TIFFGetStrileByteCount(tags.handle(), index);
  if (offset == 0) {
    tags.file().fail(
        "{} {} is absent: the file is sparse, which is not supported, or its header claims more "
        "pixels than it holds; fill a sparse file with `gdal_translate IN OUT.tif`",
        storage.segment_name(), index);
  }
  const std::uint64_t needed = storage.needed_bytes(index);
  const std::uint64_t bytes = storage.decoding ? stated : needed;
  if (offset > file_bytes || bytes > file_bytes - offset) {
    tags.file().fail_cut_off(std::max({offset, bytes, offset + bytes}));
  }
  if (storage.decoding ? stated < needed / storage.decoding->best_ratio : stated < needed) {
    fail_impossible_size(tags.file(), storage);
  }
  return {static_cast<std::int64_t>(offset), static_cast<std::int64_t>(bytes)};
}

std::vector<Extent> read_extents(const TagReader& tags, const Storage& storage) {
  // An offset and a length take at least this much, so a false count costs no memory.
  constexpr std::int64_t least_entry_bytes = 4;
  const std::int64_t file_bytes = tags.file().size_bytes();
  const std::int64_t count = storage.segments.count();
  if (count > file_bytes / least_entry_bytes || count > UINT32_MAX) {
    fail_impossible_size(tags.file(), storage);
  }
  std::vector<Extent> extents;
  for (std::uint32_t index = 0; index < count; ++index) {
    // NOLINTNEXTLINE(performance-inefficient-vector-operation): the count may yet prove false.
    extents.push_back(read_extent(tags, storage, index, file_bytes));
  }
  return extents;
}

}  // namespace

const Decoding* read_decoding(const TagReader& tags) {
  const auto scheme = tags.value<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  switch (scheme) {
    case COMPRESSION_NONE:
      return nullptr;
    case COMPRESSION_ADOBE_DEFLATE:
    case COMPRESSION_DEFLATE:
      return &deflate_decoding;
    case COMPRESSION_LZW:
      return &lzw_decoding;
    case COMPRESSION_PACKBITS:
      return &packbits_decoding;
    case COMPRESSION_ZSTD:
      return &zstd_decoding;
    default:
      break;
  }
  const TIFFCodec* codec = TIFFFindCODEC(scheme);
  if (codec == nullptr) {
    refuse(tags.file(), fmt::format("compression {}", scheme), "vips copy IN OUT.tif");
  }
  const bool bilevel = tags.value<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1) == 1;
  refuse(tags.file(), fmt::format("{} compression", codec->name),
         bilevel ? "vips copy IN OUT.tif" : "gdal_translate -co COMPRESS=DEFLATE IN OUT.tif");
}

Storage read_storage(const TagReader& tags, const ImageInfo& info, const Decoding* decoding) {
  Storage storage;
  storage.tiled = TIFFIsTiled(tags.handle()) != 0;
  storage.segments = {info.size,
                      storage.tiled ? read_tile_size(tags, info) : read_strip_size(tags, info)};
  storage.rows = {.width_px = storage.segments.block.width,
                  .bands = info.bands,
                  .sample_bytes = traits(info.type).bytes,
                  .predictor = read_predictor(tags, info, decoding),
                  .swapped = TIFFIsByteSwapped(tags.handle()) != 0};
  storage.decoding = decoding;
  storage.bits_reversed =
      tags.value<std::uint16_t>(TIFFTAG_FILLORDER, FILLORDER_MSB2LSB) == FILLORDER_LSB2MSB;
  storage.extents = read_extents(tags, storage);
  return storage;
}

}  // namespace millrace::io::tiff
