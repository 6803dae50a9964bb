// Tests of how stored samples are converted to pixels.

#include <cmath>

#include "tiff_input.hpp"

namespace millrace::test {
namespace {

using namespace std::string_literals;
using Bytes = std::vector<std::uint8_t>;

struct OddSamples : TiffInput {
  /// Writes a file of one uncompressed strip.
  void forge_strip(Size size, int bands, const std::function<void(TIFF*)>& set_tags,
                   std::string stream, const char* mode = "wl") const {
    forge(image_of(size, bands), {.mode = mode, .set_more_tags = set_tags}, std::move(stream));
  }

  /// Index n is the colour (n, 2n, 3n), each as a byte, times `scale`.
  void forge_indices(int bits, int bands, int scale, std::string stream,
                     const char* nodata = nullptr) const {
    std::array<std::vector<std::uint16_t>, 3> colours;
    for (int band = 0; band < 3; ++band) {
      for (int index = 0; index < 1 << bits; ++index) {
        colours[band].push_back(static_cast<std::uint16_t>((band + 1) * index % 256 * scale));
      }
    }
    const auto set_tags = [&](TIFF* tiff) {
      setting({{TIFFTAG_BITSPERSAMPLE, bits}, {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_PALETTE}})(tiff);
      TIFFSetField(tiff, TIFFTAG_COLORMAP, colours[0].data(), colours[1].data(), colours[2].data());
      const std::uint16_t alpha = EXTRASAMPLE_UNASSALPHA;
      TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, bands - 1, &alpha);
      if (nodata != nullptr) {
        set_text_tag(tiff, TIFFTAG_GDAL_NODATA, nodata);
      }
    };
    forge_strip({2, 1}, bands, set_tags, std::move(stream));
  }

  template <typename Sample = std::uint8_t>
  std::vector<Sample> samples(const ReadOptions& options = {}) const {
    return samples_of<Sample>(read_picture(*open(0, options)));
  }
};

std::function<void(TIFF*)> depth(int bits, int format = SAMPLEFORMAT_UINT,
                                 int photometric = PHOTOMETRIC_MINISBLACK) {
  return setting({{TIFFTAG_BITSPERSAMPLE, bits},
                  {TIFFTAG_SAMPLEFORMAT, format},
                  {TIFFTAG_PHOTOMETRIC, photometric}});
}

}  // namespace

TEST_CASE_METHOD(OddSamples, "few bits stretch to 0..255, and each row starts a byte") {
  forge_strip({3, 2}, 1, depth(1), "\xBF\x5F");
  CHECK(samples() == Bytes{255, 0, 255, 0, 255, 0});
  forge_strip({4, 1}, 1, depth(3), "\x06\x70");
  CHECK(samples() == Bytes{0, 36, 146, 255});
}

TEST_CASE_METHOD(OddSamples, "odd depths keep their values in the next wider type") {
  forge_strip({2, 1}, 1, depth(12), "\x12\x3F\xFF", GENERATE("wl", "wb"));
  CHECK(samples<std::uint16_t>() == std::vector<std::uint16_t>{0x123, 0xFFF});
  CHECK(open()->header().info.white == 4095);
  forge_strip({2, 1}, 1, depth(12, SAMPLEFORMAT_INT), "\x7F\xF8\x00"s);
  CHECK(samples<std::int16_t>() == std::vector<std::int16_t>{2047, -2048});
  CHECK(open()->header().info.white == 2047);
  forge_strip({2, 1}, 1, depth(20), "\x12\x34\x5F\xFF\xFE");
  CHECK(samples<std::uint32_t>() == std::vector<std::uint32_t>{0x12345, 0xFFFFE});
}

TEST_CASE_METHOD(OddSamples, "24-bit integers have the file's byte order, or GDAL's") {
  const auto numbered = [](TIFF* tiff) {
    depth(24, SAMPLEFORMAT_INT)(tiff);
    TIFFSetField(tiff, TIFFTAG_PAGENUMBER, 0, 1);
  };
  forge_strip({1, 1}, 1, numbered, "\x01\x02\x03", "wl");
  CHECK(samples<std::int32_t>().front() == 0x030201);
  forge_strip({1, 1}, 1, numbered, "\xFF\xFF\xFE", "wb");
  CHECK(samples<std::int32_t>().front() == -2);
  forge_strip({1, 1}, 1, depth(24), "\x01\x02\x03", "wl");
  CHECK(samples<std::uint32_t>().front() == 0x010203);
}

TEST_CASE_METHOD(OddSamples, "short floats become float32") {
  forge_strip({4, 1}, 1, depth(16, SAMPLEFORMAT_IEEEFP), "\x3C\x00\xC1\x00\x00\x01\x7C\x00"s, "wb");
  CHECK(samples<float>() == std::vector<float>{1, -2.5, 0x1p-24F, HUGE_VALF});
  forge_strip({2, 1}, 1, depth(24, SAMPLEFORMAT_IEEEFP), "\x3F\x80\x00\xC1\x00\x00"s, "wb");
  CHECK(samples<float>() == std::vector<float>{1.5, -4});
}

TEST_CASE_METHOD(OddSamples, "min-is-white is inverted, with its nodata but not its alpha") {
  const auto inverted = [](int bits, int format) {
    return depth(bits, format, PHOTOMETRIC_MINISWHITE);
  };
  forge_strip({1, 1}, 2, inverted(8, SAMPLEFORMAT_UINT), "\x05\x07");
  CHECK(samples() == Bytes{250, 7});
  forge_strip({1, 1}, 1, inverted(16, SAMPLEFORMAT_INT), "\xFF\x7F");
  CHECK(samples<std::int16_t>().front() == -32768);
  forge_strip({1, 1}, 1, inverted(16, SAMPLEFORMAT_IEEEFP), "\x00\x34"s);
  CHECK(samples<float>().front() == 0.75);

  const auto with_nodata = [&](TIFF* tiff) {
    inverted(12, SAMPLEFORMAT_UINT)(tiff);
    set_text_tag(tiff, TIFFTAG_GDAL_NODATA, "1");
  };
  forge_strip({2, 1}, 1, with_nodata, "\x00\x1F\xFF"s);
  const ReadOptions as_picture{.kind = ImageKind::picture};
  CHECK(samples<std::uint16_t>(as_picture) == std::vector<std::uint16_t>{4094, 0});
  CHECK(open(0, as_picture)->header().info.nodata == 4094);
}

TEST_CASE_METHOD(OddSamples, "a palette expands to 8-bit RGB") {
  const int scale = GENERATE(1, 256, 257);
  forge_indices(4, 1, scale, std::string{0x2F});
  CHECK(samples() == Bytes{2, 4, 6, 15, 30, 45});
  forge_indices(8, 2, scale, "\x01\x80\x03\xFF");
  CHECK(samples() == Bytes{1, 2, 3, 128, 3, 6, 9, 255});
  CHECK(open()->header().info.alpha == Alpha{3});
  forge_indices(16, 2, scale, "\x01\x10\x11\x80\x03\x20\xFF\xFF");
  CHECK(samples() == Bytes{1, 2, 3, 128, 3, 6, 9, 255});
}

TEST_CASE_METHOD(OddSamples, "a palette's nodata is a mask, unless the indices are read") {
  forge_indices(4, 1, 257, std::string{0x2F}, "15");
  const auto colours = open(0, {.expand_palette = true});
  CHECK(colours->header().info.masked);
  CHECK_FALSE(colours->header().info.nodata);
  CHECK(samples_of<std::uint8_t>(read_picture(*colours->open_mask())) == Bytes{255, 0});

  const ImageInfo indices = open(0, {.expand_palette = false})->header().info;
  CHECK(samples({.expand_palette = false}) == Bytes{2, 15});
  CHECK(indices.nodata == 15);
  CHECK_FALSE(indices.masked);
  CHECK(indices.metadata.palette.at(1) == std::array<std::uint16_t, 3>{257, 514, 771});
}

TEST_CASE_METHOD(OddSamples, "subsampled YCbCr becomes RGB, at odd sizes too") {
  // Two rows of two units, each of four lumas and two chromas. The last is red.
  forge_strip({3, 3}, 3, depth(8, SAMPLEFORMAT_UINT, PHOTOMETRIC_YCBCR),
              "\x01\x02\x04\x05\x80\x80\x03?\x06?\x80\x80\x07\x08??\x80\x80\x4C???\x55\xFF");
  Bytes expected;
  for (std::uint8_t grey = 1; grey <= 8; ++grey) {
    expected.insert(expected.end(), 3, grey);
  }
  expected.insert(expected.end(), {254, 0, 0});
  CHECK(samples() == expected);
}

TEST_CASE_METHOD(OddSamples, "an absent tile is nodata, else 0") {
  const auto [photometric, nodata, absent] = GENERATE(table<int, std::string, int>({
      {PHOTOMETRIC_MINISBLACK, "", 0},
      {PHOTOMETRIC_MINISBLACK, "7", 7},
      {PHOTOMETRIC_MINISBLACK, "-9999", 0},
      {PHOTOMETRIC_MINISWHITE, "", 0},
      {PHOTOMETRIC_MINISWHITE, "7", 248},
  }));
  const auto set_tags = [model = photometric, text = nodata](TIFF* tiff) {
    depth(8, SAMPLEFORMAT_UINT, model)(tiff);
    set_text_tag(tiff, TIFFTAG_GDAL_NODATA, text.c_str());
  };
  forge(image_of({17, 1}), {.tile = {16, 16}, .set_more_tags = set_tags}, std::string(256, 'x'));
  CHECK(samples().front() != absent);
  CHECK(samples({.kind = ImageKind::picture}).back() == absent);
}

TEST_CASE_METHOD(OddSamples, "a stream that libtiff decodes is an error if it ends early") {
  const int compression =
      GENERATE(COMPRESSION_JPEG, COMPRESSION_WEBP, COMPRESSION_LZMA, COMPRESSION_LERC,
               COMPRESSION_CCITTRLE, COMPRESSION_CCITTFAX3, COMPRESSION_CCITTFAX4);
  CAPTURE(compression);
  const bool is_fax = compression <= COMPRESSION_CCITTFAX4;
  const auto set_tags = [=](TIFF* tiff) {
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, is_fax ? 1 : 8);
    if (compression == COMPRESSION_JPEG) {
      TIFFSetField(tiff, TIFFTAG_JPEGTABLESMODE, 0);
    }
  };
  const TiffStyle style{
      .compression = compression, .rows_per_strip = 64, .set_more_tags = set_tags};
  const ImageInfo info = image_of({64, 64}, is_fax ? 1 : 3);
  const auto stream_of = [&](std::int64_t rows) {
    Picture picture = Picture::noise(image_of({64, rows}, info.bands));
    TiffHandle tiff = start_with_libtiff(path, picture.info, style);
    TIFFWriteEncodedStrip(tiff.get(), 0, picture.bytes.data(), TIFFStripSize(tiff.get()));
    tiff.reset();
    return first_stream();
  };
  const std::string whole = stream_of(64);
  forge(info, style, whole);
  CHECK(read_picture(path).info.size == info.size);
  forge(info, style, whole.substr(0, whole.size() / 2));
  CHECK_THAT(read_error(path), ContainsSubstring("data of strip 0"));
  if (compression == COMPRESSION_JPEG) {
    forge(info, style, std::string(whole).insert(whole.size() - 2, 100, 'x'));
    CHECK_THAT(read_error(path), ContainsSubstring("extraneous bytes"));
  }
  // A G4 stream's end mark shows that its other rows are blank.
  forge(info, style, stream_of(48));
  if (compression == COMPRESSION_CCITTFAX4) {
    CHECK(read_picture(path).info.size == info.size);
  } else {
    CHECK_THAT(read_error(path), ContainsSubstring("data of strip 0"));
  }
}

}  // namespace millrace::test
