// Tests of images that are too large to decode, or to orient, in one piece.

#include "core/units.hpp"
#include "tiff_input.hpp"

namespace millrace::test {
namespace {

/// Where each orientation shows the pixel at (x, y) of the upright image, by TIFF 6.0.
std::pair<std::int64_t, std::int64_t> stored_position(int orientation, Size stored, std::int64_t x,
                                                      std::int64_t y) {
  const std::int64_t right = stored.width - 1;
  const std::int64_t bottom = stored.height - 1;
  const std::array<std::pair<std::int64_t, std::int64_t>, 8> places{{{x, y},
                                                                     {right - x, y},
                                                                     {right - x, bottom - y},
                                                                     {x, bottom - y},
                                                                     {y, x},
                                                                     {y, bottom - x},
                                                                     {right - y, bottom - x},
                                                                     {right - y, x}}};
  return places.at(orientation - 1);
}

Picture made_upright(const Picture& stored, int orientation) {
  ImageInfo info = stored.info;
  info.size = orientation >= 5 ? info.size.transposed() : info.size;
  Picture upright = Picture::blank(info);
  const PixelView from = stored.view();
  const PixelView to = upright.view();
  for (std::int64_t y = 0; y < info.size.height; ++y) {
    for (std::int64_t x = 0; x < info.size.width; ++x) {
      const auto [column, row] = stored_position(orientation, stored.info.size, x, y);
      std::copy_n(from.row(row) + column * to.pixel_bytes, to.pixel_bytes,
                  to.row(y) + x * to.pixel_bytes);
    }
  }
  return upright;
}

const Picture& five_megabytes() {
  static const Picture picture = Picture::noise(image_of({1031, 821}, 3, SampleType::uint16));
  return picture;
}

}  // namespace

TEST_CASE_METHOD(TiffInput, "a huge strip streams in little memory, and blocks may be skipped") {
  const int compression =
      GENERATE(COMPRESSION_ADOBE_DEFLATE, COMPRESSION_ZSTD, COMPRESSION_LZW, COMPRESSION_PACKBITS);
  const int planar = GENERATE(PLANARCONFIG_CONTIG, PLANARCONFIG_SEPARATE);
  CAPTURE(compression, planar);
  const Picture& picture = five_megabytes();
  const auto set_tags = [&](TIFF* tiff) {
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, planar);
    if (compression == COMPRESSION_ZSTD) {
      TIFFSetField(tiff, TIFFTAG_ZSTD_LEVEL, 1);
    }
  };
  const int predictor = compression == COMPRESSION_PACKBITS ? PREDICTOR_NONE : PREDICTOR_HORIZONTAL;
  write_with_libtiff(path, picture, {"wb", compression, predictor, {}, 821, set_tags});

  const auto source = open();
  const formats::Header& header = source->header();
  CHECK(header.layout.sequential);
  CHECK(header.block_bytes() <= 512 * kib);
  CHECK(header.layout.worker_bytes < 4 * mib);
  CHECK(read_picture(*source).same_pixels(picture));

  std::vector<std::byte> block(header.block_bytes());
  source->reader()->read(3, block);
  CHECK(std::equal(block.begin(), block.end(), picture.bytes.begin() + 3 * std::ssize(block)));
}

TEST_CASE_METHOD(TiffInput, "strips stream only where the budget needs it, and it helps") {
  const TiffStyle style{.compression = COMPRESSION_LZW,
                        .rows_per_strip = 500,
                        .set_more_tags = setting({{TIFFTAG_PLANARCONFIG, PLANARCONFIG_SEPARATE}})};
  const auto streams_in = [&](std::int64_t budget_bytes) {
    return open(0, {.host_budget_bytes = budget_bytes})->header().layout.sequential;
  };
  write_with_libtiff(path, five_megabytes(), style);
  CHECK_FALSE(streams_in(256 * mib));
  CHECK(streams_in(32 * mib));
  write_with_libtiff(path, Picture::noise(image_of({40, 40}, 1000)), style);
  CHECK_FALSE(streams_in(32 * mib));
}

TEST_CASE_METHOD(TiffInput, "a huge tile as wide as the image is read as a strip") {
  const int compression = GENERATE(COMPRESSION_NONE, COMPRESSION_LZW);
  write_with_libtiff(path, five_megabytes(), {.compression = compression, .tile = {1040, 1024}});
  CHECK(open()->header().block_bytes() <= 512 * kib);
  CHECK(read_picture(path).same_pixels(five_megabytes()));
}

TEST_CASE_METHOD(TiffInput, "blocks run on from one huge strip into the next") {
  const int compression = GENERATE(COMPRESSION_PACKBITS, COMPRESSION_JPEG);
  const Picture picture = Picture::ramps(image_of({4099, 4300}));
  write_with_libtiff(path, picture, {.compression = compression, .rows_per_strip = 4104});
  CHECK(open()->header().layout.sequential);
  CHECK(read_picture(path).same_pixels(read_with_libtiff(path)));
}

TEST_CASE_METHOD(TiffInput, "a huge strip of the wrong length is an error") {
  const TiffStyle style{.compression = GENERATE(COMPRESSION_ADOBE_DEFLATE, COMPRESSION_ZSTD,
                                                COMPRESSION_LZW, COMPRESSION_PACKBITS),
                        .rows_per_strip = 1000};
  CAPTURE(style.compression);
  write_with_libtiff(path, five_megabytes(), style);
  const std::string stream = first_stream();
  const auto error_for = [&](std::int64_t rows, std::size_t stream_bytes) {
    forge(image_of({1031, rows}, 3, SampleType::uint16), style, stream.substr(0, stream_bytes));
    return read_error(path);
  };
  CHECK_THAT(error_for(822, stream.size()), ContainsSubstring("strip 0 holds too few pixels"));
  CHECK_THAT(error_for(820, stream.size()), ContainsSubstring("strip 0 holds too many pixels"));
  CHECK_THAT(error_for(821, stream.size() / 2),
             ContainsSubstring("is corrupt") || ContainsSubstring("too few"));
}

TEST_CASE_METHOD(TiffInput, "a huge deflate strip's checksum is checked") {
  const TiffStyle style{.compression = COMPRESSION_ADOBE_DEFLATE, .rows_per_strip = 821};
  write_with_libtiff(path, five_megabytes(), style);
  std::string stream = first_stream();
  stream.back() ^= 1;
  forge(five_megabytes().info, style, stream);
  CHECK_THAT(read_error(path), ContainsSubstring("strip 0 is corrupt"));
}

TEST_CASE_METHOD(TiffInput, "every orientation is applied, whatever the layout") {
  const int orientation = GENERATE(range(2, 9));
  TiffStyle style = GENERATE(TiffStyle{.tile = {128, 64}}, TiffStyle{},
                             TiffStyle{.compression = COMPRESSION_PACKBITS, .rows_per_strip = 821});
  CAPTURE(orientation, style.tile.width, style.compression);
  style.set_more_tags = setting({{TIFFTAG_ORIENTATION, orientation}});
  for (const Picture& picture : {Picture::noise(image_of({150, 7}, 2)), five_megabytes()}) {
    write_with_libtiff(path, picture, style);
    const auto source = open(0, {.spool_folder = path.parent_path()});
    CHECK(source->header().info.metadata.orientation == 1);
    CHECK(source->header().block_bytes() <= 4 * mib);
    CHECK(read_picture(*source).same_pixels(made_upright(picture, orientation)));
  }
}

TEST_CASE_METHOD(TiffInput, "an orientation that is not applied is kept") {
  const Picture picture = Picture::noise(image_of({9, 4}));
  write_with_libtiff(path, picture, {.set_more_tags = setting({{TIFFTAG_ORIENTATION, 6}})});
  const auto source = open(0, {.orient = false});
  CHECK(source->header().info.metadata.orientation == 6);
  CHECK(read_picture(*source).same_pixels(picture));
}

}  // namespace millrace::test
