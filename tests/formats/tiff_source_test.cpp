#include <cfloat>
#include <cmath>

#include "formats/tiff/metadata_tags.hpp"
#include "tests/support/catch.hpp"
#include "tiff_input.hpp"

namespace millrace::test {
namespace {

struct PlainTiff : TiffInput {
  formats::Header header_with(const ImageInfo& info, std::function<void(TIFF*)> set_tags) const {
    write_with_libtiff(path, Picture::blank(info), {.set_more_tags = std::move(set_tags)});
    return open()->header();
  }

  /// The stream that libtiff writes for a strip of that many rows of 64 pixels.
  std::string stream_of(int compression, int rows) const {
    write_with_libtiff(path, Picture::noise(image_of({64, rows})),
                       {.compression = compression, .rows_per_strip = rows});
    return first_stream();
  }
};

}  // namespace

TEST_CASE_METHOD(PlainTiff,
                 "every type, codec, layout and byte order that libtiff writes is read") {
  const SampleTraits sample = GENERATE(from_range(sample_types()));
  const int compression = GENERATE(COMPRESSION_NONE, COMPRESSION_ADOBE_DEFLATE, COMPRESSION_ZSTD,
                                   COMPRESSION_LZW, COMPRESSION_PACKBITS, COMPRESSION_LZMA);
  const int planar = GENERATE(PLANARCONFIG_CONTIG, PLANARCONFIG_SEPARATE);
  const char* mode = GENERATE(as<const char*>{}, "wl", "wb8");
  const Size tile = GENERATE(Size{}, Size{32, 16});
  CAPTURE(sample.name, compression, planar, mode, tile.width);
  const Picture picture = Picture::noise(image_of({37, 19}, 3, sample.type));
  write_with_libtiff(path, picture,
                     {.mode = mode,
                      .compression = compression,
                      .tile = tile,
                      .set_more_tags = setting({{TIFFTAG_PLANARCONFIG, planar}})});
  REQUIRE(read_picture(path).same_pixels(picture));
}

TEST_CASE_METHOD(PlainTiff, "predictors are undone for any band count and width") {
  const SampleTraits sample = GENERATE(from_range(sample_types()));
  const int bands = GENERATE(1, 2, 3, 4, 7);
  const int width = GENERATE(1, 53);
  CAPTURE(sample.name, bands, width);
  const Picture picture = Picture::noise(image_of({width, 7}, bands, sample.type));
  const auto check = [&](const char* mode, int predictor) {
    for (const int planar : {PLANARCONFIG_CONTIG, PLANARCONFIG_SEPARATE}) {
      write_with_libtiff(path, picture,
                         {.mode = mode,
                          .compression = COMPRESSION_LZW,
                          .predictor = predictor,
                          .set_more_tags = setting({{TIFFTAG_PLANARCONFIG, planar}})});
      CHECK(read_picture(path).same_pixels(picture));
    }
  };
  check("wl", PREDICTOR_HORIZONTAL);
  check("wb", PREDICTOR_HORIZONTAL);
  if (sample.is_float) {
    check("w", PREDICTOR_FLOATINGPOINT);
  }
}

TEST_CASE_METHOD(PlainTiff, "bits filled from the low end are read") {
  const Picture picture = Picture::noise(image_of({40, 9}));
  write_with_libtiff(path, picture,
                     {.compression = GENERATE(COMPRESSION_NONE, COMPRESSION_LZW),
                      .set_more_tags = setting({{TIFFTAG_FILLORDER, FILLORDER_LSB2MSB}})});
  REQUIRE(read_picture(path).same_pixels(picture));
}

TEST_CASE_METHOD(PlainTiff, "strips are joined or cut into blocks of a useful size") {
  const auto [compression, strip_rows, block_rows] = GENERATE(table<int, int, int>({
      {COMPRESSION_NONE, 7, 512},
      {COMPRESSION_NONE, 1100, 512},
      {COMPRESSION_ZSTD, 7, 518},
      {COMPRESSION_LZW, 1100, 1100},
  }));
  const Picture picture = Picture::noise(image_of({1024, 1100}));
  write_with_libtiff(path, picture, {.compression = compression, .rows_per_strip = strip_rows});
  const auto source = formats::open_image(path)->open_plane(0);
  CHECK(source->header().layout.grid.block == Size{1024, block_rows});
  CHECK_FALSE(source->header().layout.sequential);
  CHECK(read_picture(*source).same_pixels(picture));
}

TEST_CASE_METHOD(PlainTiff, "strips are found wherever they lie in the file") {
  const Picture picture = Picture::noise(image_of({10, 3}));
  TiffHandle tiff = start_with_libtiff(path, picture.info, {.rows_per_strip = 1});
  for (const int row : {2, 0, 1}) {
    TIFFWriteRawStrip(tiff.get(), row, picture.view().row(row), 10);
  }
  tiff.reset();
  REQUIRE(read_picture(path).same_pixels(picture));
}

TEST_CASE_METHOD(PlainTiff, "a band is alpha only where the file says so") {
  const auto alpha_of = [&](std::vector<std::uint16_t> extras) {
    const auto set = [&](TIFF* tiff) {
      TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 2, extras.data());
    };
    return header_with(image_of({4, 4}, 5), set).info.alpha;
  };
  CHECK_FALSE(header_with(image_of({4, 4}, 4), {}).info.alpha);
  CHECK_FALSE(alpha_of({EXTRASAMPLE_UNSPECIFIED, EXTRASAMPLE_UNSPECIFIED}));
  CHECK(alpha_of({EXTRASAMPLE_ASSOCALPHA, EXTRASAMPLE_UNSPECIFIED}) == Alpha{3, true});
  CHECK(alpha_of({EXTRASAMPLE_UNSPECIFIED, EXTRASAMPLE_UNASSALPHA}) == Alpha{4, false});
}

TEST_CASE_METHOD(PlainTiff, "GDAL's tags are noticed") {
  const formats::Header header =
      header_with(image_of({4, 4}, 1, SampleType::int16), [](TIFF* tiff) {
        set_text_tag(tiff, TIFFTAG_GDAL_NODATA, "-32767 ");
        set_text_tag(tiff, 34735, "stands for geo keys");
      });
  CHECK(header.info.nodata == -32767);
  CHECK(header.unread_metadata == std::vector<std::string>{"damaged georeferencing"});
  CHECK(header_with(image_of({4, 4}), {}).unread_metadata.empty());
}

TEST_CASE("GDAL's numbers are read in all their spellings") {
  using formats::tiff::parse_gdal_number;
  CHECK(parse_gdal_number(" +1.5e3\n") == 1500);
  CHECK(parse_gdal_number("-0,25") == -0.25);
  CHECK(parse_gdal_number("-1.79769313486232e+308") == -DBL_MAX);
  CHECK(parse_gdal_number("-1.#INF") == -HUGE_VAL);
  CHECK(std::isnan(parse_gdal_number("NaN").value()));
  CHECK_FALSE(parse_gdal_number("12 monkeys"));
}

TEST_CASE_METHOD(PlainTiff, "what could be misread is refused by name") {
  const auto [tag, value, feature] = GENERATE(table<std::uint32_t, int, std::string>({
      {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_CFA, "a camera's raw data"},
      {TIFFTAG_PHOTOMETRIC, 77, "photometric interpretation 77"},
      {TIFFTAG_BITSPERSAMPLE, 64, "64-bit integer"},
      {TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_COMPLEXINT, "complex"},
      {TIFFTAG_IMAGEDEPTH, 2, "a volume"},
  }));
  forge(image_of({1, 1}, 3), {.set_more_tags = setting({{tag, value}})});
  CHECK_THAT(open_error(path), ContainsSubstring(feature) && ContainsSubstring("convert it with"));
}

TEST_CASE_METHOD(PlainTiff, "an absurd header is refused when it is opened") {
  const TiffStyle one_strip{.compression = COMPRESSION_ADOBE_DEFLATE, .rows_per_strip = 1 << 30};
  forge(image_of({max_side_px + 1, 1}), one_strip);
  CHECK_THAT(open_error(path), ContainsSubstring("claims 16777217x1 pixels; the limits"));
  forge(image_of({max_side_px, max_side_px}), one_strip);
  CHECK_THAT(open_error(path), ContainsSubstring("the limits"));
  forge(image_of({1, 1}, max_bands + 1), one_strip);
  CHECK_THAT(open_error(path), ContainsSubstring("claims 4097 bands"));
  forge(image_of({100'000, 100'000}), one_strip);
  CHECK_THAT(open_error(path), ContainsSubstring("more than the file's strips can hold"));

  // libtiff's writer would allocate for these, so the fields are changed afterwards.
  const auto claim = [&](std::uint32_t width_tag, std::uint32_t height_tag, int side_px) {
    forge(image_of({16, 16}), {.compression = COMPRESSION_LZW, .tile = {16, 16}});
    std::string bytes = contents_of(path);
    for (const std::uint32_t tag : {width_tag, height_tag}) {
      std::array<std::uint32_t, 3> entry{tag | TIFF_SHORT << 16, 1, 16};
      const std::size_t at = bytes.find(reinterpret_cast<char*>(entry.data()), 0, sizeof(entry));
      entry = {tag | TIFF_LONG << 16, 1, static_cast<std::uint32_t>(side_px)};
      bytes.replace(at, sizeof(entry), reinterpret_cast<char*>(entry.data()), sizeof(entry));
    }
    set_contents(path, bytes);
    return open_error(path);
  };
  CHECK_THAT(claim(TIFFTAG_IMAGEWIDTH, TIFFTAG_IMAGELENGTH, 500'000),
             ContainsSubstring("more than the file's tiles can hold"));
  CHECK_THAT(claim(TIFFTAG_TILEWIDTH, TIFFTAG_TILELENGTH, 1 << 20),
             ContainsSubstring("1 GiB a tile"));
}

TEST_CASE_METHOD(PlainTiff, "a file cut off at any length is refused when it is opened") {
  const Picture picture = Picture::noise(image_of({40, 20}));
  SECTION("directory first") {
    write_picture(path, picture, {.tile_px = 16});
  }
  SECTION("directory last") {
    write_with_libtiff(path, picture, {.rows_per_strip = 20});
  }
  SECTION("nodata last") {
    const auto set_nodata = [](TIFF* tiff) { set_text_tag(tiff, TIFFTAG_GDAL_NODATA, "255.0000"); };
    write_with_libtiff(path, picture, {.rows_per_strip = 20, .set_more_tags = set_nodata});
  }
  const std::string whole = contents_of(path);
  for (std::size_t length = 4; length < whole.size(); length += 3) {
    CAPTURE(length);
    set_contents(path, whole.substr(0, length));
    REQUIRE_THAT(open_error(path), ContainsSubstring("cut off"));
  }
}

TEST_CASE_METHOD(PlainTiff, "a stream of the wrong length is an error") {
  const int compression =
      GENERATE(COMPRESSION_ADOBE_DEFLATE, COMPRESSION_ZSTD, COMPRESSION_LZW, COMPRESSION_PACKBITS);
  CAPTURE(compression);
  const TiffStyle style{.compression = compression, .rows_per_strip = 8};
  forge(image_of({64, 8}), style, stream_of(compression, 7));
  CHECK_THAT(read_error(path), ContainsSubstring("strip 0 holds too few pixels"));
  forge(image_of({64, 8}), style, stream_of(compression, 9));
  CHECK_THAT(read_error(path), ContainsSubstring("strip 0 holds too many pixels"));
  forge(image_of({64, 8}), style, stream_of(compression, 8).substr(0, 300));
  CHECK_THAT(read_error(path), ContainsSubstring("is corrupt") || ContainsSubstring("too few"));
  forge(image_of({64, 8}), style, stream_of(compression, 8) + '\0');
  CHECK(read_picture(path).same_pixels(Picture::noise(image_of({64, 8}))));
}

TEST_CASE_METHOD(PlainTiff, "a changed byte anywhere gives an image or a file error") {
  write_with_libtiff(path, Picture::noise(image_of({20, 9}, 3)),
                     {.compression = GENERATE(COMPRESSION_LZW, COMPRESSION_PACKBITS)});
  const std::string whole = contents_of(path);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    CAPTURE(at);
    std::string changed = whole;
    changed[at] = static_cast<char>(changed[at] ^ 0x81);
    set_contents(path, changed);
    REQUIRE_THAT(error_from(ErrorKind::file, [&] { read_picture(path); }),
                 Equals("no error") || StartsWith(path.string()));
  }
}

}  // namespace millrace::test
