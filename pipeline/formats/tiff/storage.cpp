#include "formats/tiff/storage.hpp"

#include <tiffio.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "formats/jpeg/library.hpp"
#include "formats/tiff/segment_reader.hpp"

namespace millrace::formats::tiff {
namespace {

/// The colour space that a JPEG stream of three components declares.
struct JpegColours {
  bool is_ycbcr = false;  ///< A stream that is not YCbCr is RGB.
  Size subsampling{1, 1};
};

/// Returns nothing for a stream that declares no colour space. libjpeg would guess YCbCr, but in
/// Aperio's slides such streams are RGB.
std::optional<JpegColours> colours_in_header(const jpeg_decompress_struct& codec) {
  if (codec.num_components != 3) {
    return std::nullopt;
  }
  const jpeg_component_info& first = codec.comp_info[0];
  const Size subsampling{first.h_samp_factor, first.v_samp_factor};
  if (first.component_id == 'R' || (codec.saw_Adobe_marker != 0 && codec.Adobe_transform == 0)) {
    return JpegColours{false};
  }
  if (codec.saw_JFIF_marker != 0 || codec.saw_Adobe_marker != 0 || subsampling.area() > 1) {
    return JpegColours{true, subsampling};
  }
  return std::nullopt;
}

/// Reads the colour space of the first tile or strip. Returns nothing if that stream leaves its
/// colours to the TIFF's tags, or cannot be parsed.
std::optional<JpegColours> stated_jpeg_colours(const SegmentStorage& storage) {
  constexpr std::int64_t max_segments = 1024;
  constexpr std::int64_t header_bytes = 4 * kib;
  const std::vector<Extent> extents =
      storage.extents(0, std::min(storage.segment_count(), max_segments));
  const auto first = std::ranges::find_if(extents, &Extent::bytes);
  if (first == extents.end()) {
    return std::nullopt;
  }
  const std::string start =
      storage.tiff.file().peek(first->offset, std::min(first->bytes, header_bytes));

  jpeg::Errors errors;
  jpeg_decompress_struct codec{.err = &errors};
  const bool is_parsed = errors.survive([&] {
    jpeg_create_decompress(&codec);
    jpeg_mem_src(&codec, reinterpret_cast<const unsigned char*>(start.data()), start.size());
    jpeg_read_header(&codec, TRUE);
  });
  const std::optional<JpegColours> colours = is_parsed ? colours_in_header(codec) : std::nullopt;
  jpeg_destroy_decompress(&codec);
  return colours;
}

const Decoding* own_decoding(std::uint16_t scheme) {
  switch (scheme) {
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
      return nullptr;
  }
}

[[noreturn]] void refuse_compression(const storage::File& file, std::uint16_t scheme) {
  constexpr std::uint16_t vips_jpeg_2000 = 33004;
  if (scheme == vips_jpeg_2000) {
    refuse(file, "JPEG 2000 compression", "vips copy IN OUT.tif");
  }
  if (scheme == 33003 || scheme == 33005 || scheme == COMPRESSION_JP2000) {
    refuse(file, "JPEG 2000 compression", "bfconvert -compression LZW IN OUT.ome.tif");
  }
  if (scheme == COMPRESSION_JXL || scheme == 52546) {
    refuse(file, "JPEG XL compression", "gdal_translate -co COMPRESS=DEFLATE IN OUT.tif");
  }
  refuse_without_command(file, fmt::format("compression {}", scheme));
}

std::string compression_name(const storage::File& file, std::uint16_t scheme) {
  if (const Decoding* decoding = own_decoding(scheme)) {
    return std::string(decoding->name);
  }
  if (scheme == COMPRESSION_CCITTFAX3 || scheme == COMPRESSION_CCITTFAX4) {
    return scheme == COMPRESSION_CCITTFAX3 ? "g3" : "g4";
  }
  if (TIFFIsCODECConfigured(scheme) == 0) {
    refuse_compression(file, scheme);
  }
  return lower_case(TIFFFindCODEC(scheme)->name);
}

bool is_tiled(const Ifd& tags) {
  return tags.has(TIFFTAG_TILEWIDTH) || tags.has(TIFFTAG_TILELENGTH);
}

Size read_segment_size(const Ifd& tags, const ImageInfo& info) {
  if (!is_tiled(tags)) {
    const std::int64_t rows = essential_value(tags, TIFFTAG_ROWSPERSTRIP, UINT32_MAX, 1);
    return {info.size.width, std::min(rows, info.size.height)};
  }
  const Size tile{essential_value(tags, TIFFTAG_TILEWIDTH, 0),
                  essential_value(tags, TIFFTAG_TILELENGTH, 0)};
  if (tile.width < 1 || tile.height < 1 ||
      tile.height > max_tile_bytes / (tile.width * info.pixel_bytes())) {
    tags.file().fail("the header claims tiles of {}x{} pixels; the limit is {} a tile", tile.width,
                     tile.height, format_bytes(max_tile_bytes));
  }
  return tile;
}

Size read_subsampling(const Ifd& tags, const SegmentStorage& storage) {
  const std::vector<std::int64_t> stated = tags.count(TIFFTAG_YCBCRSUBSAMPLING) == 2
                                               ? tags.integers(TIFFTAG_YCBCRSUBSAMPLING, 2)
                                               : std::vector<std::int64_t>();
  const Size tagged = stated.size() == 2 ? Size{stated[0], stated[1]} : Size{2, 2};
  const auto [across, down] =
      storage.scheme == COMPRESSION_OJPEG ? old_jpeg_subsampling(storage) : tagged;
  const auto is_legal = [](std::int64_t factor) {
    return factor == 1 || factor == 2 || factor == 4;
  };
  if (!is_legal(across) || !is_legal(down) ||
      (storage.segments.rows() > 1 && storage.segments.block.height % down != 0)) {
    tags.file().fail("the TIFF header is damaged: its {}s cannot be subsampled {}x{}",
                     storage.segment_name(), across, down);
  }
  if (across * down > 1 && storage.packing.bands != 3) {
    refuse_without_command(tags.file(), "subsampled YCbCr that is planar or has extra bands");
  }
  return {across, down};
}

Predictor read_predictor(const Ifd& tags, const SamplePacking& packing) {
  const auto value = optional_value(tags, TIFFTAG_PREDICTOR, PREDICTOR_NONE);
  const bool is_word = packing.bits % 8 == 0 && packing.bits != 24;
  if (value != PREDICTOR_NONE && (value != PREDICTOR_HORIZONTAL || !is_word) &&
      (value != PREDICTOR_FLOATINGPOINT || !traits(packing.type).is_float)) {
    tags.file().fail(
        "the TIFF header is damaged: there is no predictor {} for {} samples of {} bits", value,
        traits(packing.type).name, packing.bits);
  }
  return static_cast<Predictor>(value);
}

/// Whether 24-bit integers are stored against the file's byte order, as GDAL does. ImageMagick and
/// GraphicsMagick follow the byte order, and are recognised by their names or by tags that GDAL
/// never writes.
bool has_gdal_triples(const Ifd& directory, const SamplePacking& packing) {
  return packing.bits == 24 && !traits(packing.type).is_float &&
         !directory.has(TIFFTAG_PAGENUMBER) && !directory.has(TIFFTAG_FILLORDER) &&
         directory.text(TIFFTAG_SOFTWARE).find("Magick") == std::string::npos;
}

void read_coding(const Ifd& tags, SegmentStorage& storage) {
  const SamplePacking& packing = storage.packing;
  storage.compression = compression_name(tags.file(), storage.scheme);
  storage.decoding = own_decoding(storage.scheme);
  if (storage.scheme == COMPRESSION_JPEG && packing.bits != 8) {
    refuse(tags.file(), fmt::format("{}-bit JPEG compression", packing.bits),
           "bfconvert -compression LZW IN OUT.ome.tif");
  }
  const bool takes_predictor = storage.decoding != nullptr && storage.decoding->takes_predictor;
  const Predictor predictor = takes_predictor ? read_predictor(tags, packing) : Predictor::none;
  if (predictor != Predictor::none && packing.is_subsampled()) {
    storage.decoding = nullptr;  // Only libtiff defines a predictor on subsampled YCbCr.
  }
  if (!packing.is_subsampled() && packing.bits % 8 == 0) {
    const bool is_swapped = !storage.needs_libtiff() && storage.tiff.order() != std::endian::native;
    storage.rows = {.width_px = storage.segments.block.width,
                    .bands = packing.bands,
                    .sample_bytes = packing.bits / 8,
                    .predictor = predictor,
                    .swapped = is_swapped != has_gdal_triples(tags, packing)};
  }
  storage.bits_reversed =
      optional_value(tags, TIFFTAG_FILLORDER, FILLORDER_MSB2LSB) == FILLORDER_LSB2MSB;
}

[[noreturn]] void fail_impossible_size(const SegmentStorage& storage) {
  storage.tiff.file().fail(
      "the header claims {}x{} pixels, more than the file's {}s can hold; it is damaged or cut off",
      storage.segments.image.width, storage.segments.image.height, storage.segment_name());
}

void find_table(const Ifd& directory, SegmentStorage& storage) {
  // Some tiled files use the tags of strips.
  const auto either = [&](std::uint16_t tile_tag, std::uint16_t strip_tag) {
    return directory.values(directory.has(tile_tag) ? tile_tag : strip_tag);
  };
  storage.offsets = either(TIFFTAG_TILEOFFSETS, TIFFTAG_STRIPOFFSETS);
  // Old JPEG files often state wrong lengths, and libtiff does without them.
  if (storage.scheme != COMPRESSION_OJPEG) {
    storage.byte_counts = either(TIFFTAG_TILEBYTECOUNTS, TIFFTAG_STRIPBYTECOUNTS);
  }
  const std::int64_t count = storage.segment_count();
  if (storage.scheme != COMPRESSION_OJPEG && storage.byte_counts.count == 0 &&
      count > storage.band_sets) {
    storage.tiff.file().fail("the TIFF header is damaged: it states no lengths of its {}s",
                             storage.segment_name());
  }
  if (std::cmp_less(storage.offsets.count, count) ||
      (storage.byte_counts.count > 0 && std::cmp_less(storage.byte_counts.count, count))) {
    fail_impossible_size(storage);
  }
  if (count > max_read_segments) {
    storage.tiff.file().fail("the header claims {} {}s; the limit is {}", count,
                             storage.segment_name(), max_read_segments);
  }
}

constexpr std::uint64_t unstated_bytes = UINT64_MAX;

Extent checked_extent(const SegmentStorage& storage, std::int64_t segment, std::uint64_t offset,
                      std::uint64_t stated_bytes) {
  // Writers that cannot seek back state a wrong length, or 0, for an image of one strip.
  if (storage.segment_count() == 1 && offset != 0 &&
      (stated_bytes == 0 || !storage.is_compressed())) {
    stated_bytes = unstated_bytes;
  }
  if (stated_bytes == 0) {
    return {};
  }
  if (offset == 0) {
    storage.fail_segment(segment, "has no place in the file");
  }
  const std::uint64_t file_bytes = storage.tiff.size_bytes();
  const std::uint64_t needed =
      storage.bytes_of(storage.segments.rect(segment % storage.segments.count()).height);
  const std::uint64_t start = offset > file_bytes ? offset : offset + storage.shift_bytes;
  const std::uint64_t rest = file_bytes - std::min(start, file_bytes);
  const std::uint64_t available = stated_bytes == unstated_bytes ? rest : stated_bytes;
  const std::uint64_t bytes = storage.is_compressed() ? available : needed;
  if (rest == 0 || bytes > rest) {
    storage.tiff.file().fail_cut_off(std::max({start, bytes, start + bytes}));
  }
  const std::uint64_t best_ratio = storage.decoding ? storage.decoding->best_ratio : 1;
  if (!storage.needs_libtiff() && available < needed / best_ratio) {
    fail_impossible_size(storage);
  }
  return {static_cast<std::int64_t>(start), static_cast<std::int64_t>(bytes)};
}

std::int64_t find_longest_stream_bytes(const SegmentStorage& storage) {
  constexpr std::int64_t at_a_time = 8192;
  const std::int64_t count = storage.segment_count();
  std::int64_t longest = 0;
  for (std::int64_t first = 0; first < count; first += at_a_time) {
    for (const Extent& extent : storage.extents(first, std::min(at_a_time, count - first))) {
      longest = std::max(longest, extent.bytes);
    }
  }
  return longest;
}

/// Decides between RGB and YCbCr. If a JPEG stream and the photometric tag disagree, the stream is
/// right.
void find_jpeg_colours(const PixelFormat& format, SegmentStorage& storage) {
  if (storage.scheme != COMPRESSION_JPEG || format.info.colour != Colour::rgb ||
      format.model != ColourModel::plain || storage.packing.bands != 3) {
    return;
  }
  const bool is_tagged_ycbcr = format.is_ycbcr_jpeg;
  const std::optional<JpegColours> stated = stated_jpeg_colours(storage);
  storage.is_mislabelled_jpeg = stated && stated->is_ycbcr != is_tagged_ycbcr;
  if (is_tagged_ycbcr != storage.is_mislabelled_jpeg) {
    storage.jpeg_ycbcr = stated && !is_tagged_ycbcr ? stated->subsampling : Size{};
  }
}

}  // namespace

std::vector<Extent> SegmentStorage::extents(std::int64_t first_segment, std::int64_t count) const {
  const std::vector<std::uint64_t> starts = tiff.read_integers(offsets, first_segment, count);
  const bool has_lengths = byte_counts.count > 0;
  const std::vector<std::uint64_t> lengths =
      has_lengths ? tiff.read_integers(byte_counts, first_segment, count)
                  : std::vector<std::uint64_t>();
  std::vector<Extent> found(count);
  for (std::int64_t index = 0; index < count; ++index) {
    found[index] = checked_extent(*this, first_segment + index, starts[index],
                                  has_lengths ? lengths[index] : unstated_bytes);
  }
  return found;
}

void SegmentStorage::fail_segment(std::int64_t segment, std::string_view problem) const {
  tiff.file().fail("the file is damaged: the {} data of {} {} {}",
                   is_compressed() ? compression : "pixel", segment_name(), segment, problem);
}

SegmentStorage read_storage(const Ifd& tags, const PixelFormat& format, std::int64_t frame) {
  const ImageInfo& info = format.info;
  SegmentStorage storage{.tiff = tags.reader(),
                         .directory_offset = tags.offset(),
                         .tiled = is_tiled(tags),
                         .segments = {info.size, read_segment_size(tags, info)},
                         .band_sets = format.is_planar ? info.bands : 1,
                         .packing = {format.is_planar ? 1 : info.bands, format.bits, info.type},
                         .scheme = format.compression};
  if (format.model == ColourModel::ycbcr) {
    storage.packing.subsampling = read_subsampling(tags, storage);
  }
  read_coding(tags, storage);
  find_table(tags, storage);
  storage.shift_bytes = frame * storage.band_sets * storage.bytes_of(info.size.height);
  storage.longest_stream_bytes = find_longest_stream_bytes(storage);
  find_jpeg_colours(format, storage);
  return storage;
}

}  // namespace millrace::formats::tiff
