#include "formats/jpeg/encoder.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/error.hpp"
#include "formats/jpeg/scan.hpp"

namespace millrace::formats::jpeg {
namespace {

constexpr std::array<JOCTET, 2> end_marker{0xFF, JPEG_EOI};

}  // namespace

JpegSettings settings_for(int quality, bool is_rgb, bool is_one_file) {
  constexpr int lowest_quality_with_all_chroma = 90;
  return {quality, is_rgb, is_rgb && quality < lowest_quality_with_all_chroma ? 2 : 1, is_one_file};
}

std::int64_t Encoder::worst_bytes(Size size, int bands) {
  // Noise of black and white at the highest quality takes under three bytes a sample, in whole
  // MCUs.
  return 3 * round_up(size.width, 16) * round_up(size.height, 16) * bands + 4 * kib;
}

std::int64_t Encoder::memory_bytes(const JpegSettings& settings, Size size, int bands) {
  // libjpeg keeps every coefficient while it optimises its Huffman tables.
  const std::int64_t held_rows = 64 + (settings.is_one_file ? 0 : 2 * size.height);
  return 256 * kib + worst_bytes(size, bands) + held_rows * size.width * bands;
}

Encoder::Encoder(const JpegSettings& settings, Size largest, int bands)
    : jpeg_destination_mgr{.init_destination = [](j_compress_ptr) {},
                           .empty_output_buffer = [](j_compress_ptr codec) -> boolean {
                             static_cast<Errors*>(codec->err)->give_up(JERR_BUFFER_SIZE);
                           },
                           .term_destination = [](j_compress_ptr) {}},
      settings_(settings),
      largest_(largest),
      bands_(bands),
      // NOLINTNEXTLINE(*-avoid-c-arrays)
      stream_(std::make_unique_for_overwrite<JOCTET[]>(worst_bytes(largest, bands))) {}

template <typename Calls>
void Encoder::call(const Calls& calls) {
  if (!errors_.survive(calls)) {
    fail(ErrorKind::file, "libjpeg cannot encode the pixels ({})", errors_.reason());
  }
}

/// Starts from a new codec, since libjpeg would keep the Huffman tables of the last stream.
void Encoder::configure(Size size) {
  jpeg_destroy_compress(&codec_);
  call([&] {
    jpeg_create_compress(&codec_);
    codec_.dest = this;
    codec_.image_width = static_cast<JDIMENSION>(size.width);
    codec_.image_height = static_cast<JDIMENSION>(size.height);
    codec_.input_components = bands_;
    const J_COLOR_SPACE as_stored = bands_ == 1 ? JCS_GRAYSCALE : JCS_UNKNOWN;
    codec_.in_color_space = settings_.is_ycbcr ? JCS_RGB : as_stored;
    jpeg_set_defaults(&codec_);
    // Only a file keeps its quantisers to the 8 bits that the oldest readers take.
    jpeg_set_quality(&codec_, settings_.quality, settings_.is_one_file ? TRUE : FALSE);
    codec_.comp_info[0].h_samp_factor = settings_.subsampling;
    codec_.comp_info[0].v_samp_factor = settings_.subsampling;
    codec_.write_JFIF_header = FALSE;  // A file's JFIF header is embedded with its metadata.
  });
  next_output_byte = stream_.get();
  free_in_buffer = worst_bytes(largest_, bands_);
}

std::span<const std::byte> Encoder::write_header() {
  // libjpeg writes the headers of the frame and the scan when it is first given rows, even none.
  call([&] {
    jpeg_start_compress(&codec_, TRUE);
    jpeg_write_scanlines(&codec_, nullptr, 0);
  });
  header_bytes_ = written().size();
  return written();
}

std::span<const std::byte> Encoder::written() const {
  return std::as_bytes(std::span(stream_.get(), next_output_byte));
}

JpegScan Encoder::scan() {
  configure(largest_);
  return scan_of(codec_);
}

std::span<const std::byte> Encoder::encode(const PixelView& pixels) {
  configure(pixels.rect.size());
  codec_.optimize_coding = settings_.is_one_file ? FALSE : TRUE;
  write_header();
  call([&] {
    for (std::int64_t row = 0; row < pixels.rect.height; ++row) {
      auto* samples = reinterpret_cast<JSAMPLE*>(pixels.row(row));
      jpeg_write_scanlines(&codec_, &samples, 1);
    }
    jpeg_finish_compress(&codec_);
  });
  return written();
}

std::span<const std::byte> Encoder::complete(std::span<const std::byte> packed_tile) {
  JpegHuffmanTables tables;
  std::memcpy(&tables, packed_tile.data(), sizeof(tables));
  const std::span<const std::byte> data = packed_tile.subspan(sizeof(tables));
  configure(largest_);
  for (std::size_t index = 0; index < tables.size(); ++index) {
    JHUFF_TBL& table =
        *(index % 2 == 0 ? codec_.dc_huff_tbl_ptrs : codec_.ac_huff_tbl_ptrs)[index / 2];
    std::ranges::copy(tables.at(index).counts, &table.bits[1]);
    std::ranges::copy(tables.at(index).symbols, std::begin(table.huffval));
  }
  write_header();
  ensure(data.size() + end_marker.size() <= free_in_buffer, "a device's JPEG fits its worst case");
  std::memcpy(next_output_byte, data.data(), data.size());
  next_output_byte = std::ranges::copy(end_marker, next_output_byte + data.size()).out;
  return written();
}

std::span<const std::byte> Encoder::file_header(std::int64_t height) {
  configure({largest_.width, height});
  if (height > largest_.height) {
    codec_.restart_in_rows = static_cast<int>(largest_.height) / (DCTSIZE * settings_.subsampling);
  }
  return write_header();
}

std::span<const std::byte> Encoder::encode_interval(const PixelView& pixels) {
  const std::span<const std::byte> stream = encode(pixels);
  return stream.first(stream.size() - end_marker.size()).subspan(header_bytes_);
}

}  // namespace millrace::formats::jpeg
