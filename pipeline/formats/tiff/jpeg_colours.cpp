#include "formats/tiff/jpeg_colours.hpp"

#include <algorithm>
#include <string>

#include "formats/jpeg/library.hpp"

namespace millrace::formats::tiff {
namespace {

/// libjpeg guesses YCbCr for a stream with no marker, but Aperio's are RGB.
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

}  // namespace

std::optional<JpegColours> stated_jpeg_colours(const Storage& storage) {
  constexpr std::int64_t most_segments = 1024;
  constexpr std::int64_t header_bytes = 4 * kib;
  const std::vector<Extent> extents =
      storage.extents(0, std::min(storage.segment_count(), most_segments));
  const auto first = std::ranges::find_if(extents, &Extent::bytes);
  if (first == extents.end()) {
    return std::nullopt;
  }
  const std::string start =
      storage.tiff->file.peek(first->offset, std::min(first->bytes, header_bytes));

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

}  // namespace millrace::formats::tiff
