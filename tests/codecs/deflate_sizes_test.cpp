#include <fmt/format.h>
#include <glib.h>

#include <cmath>
#include <set>

#include "tests/codecs/contents.hpp"
#include "tests/codecs/encoder_fixture.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/real_files.hpp"

namespace millrace::test {
namespace {

constexpr Size usual_tile{512, 512};

/// A sample of a uint8 picture.
double sample_at(const Picture& picture, std::int64_t x, std::int64_t y, int band) {
  return std::to_integer<int>(picture.view().row(y)[x * picture.info.bands + band]);
}

/// Lines of 12 by 16 glyphs, from an alphabet of 32.
Picture page_of_text() {
  const Picture noise = random_bytes(image_of(usual_tile));
  return painted(image_of(usual_tile), [&](std::int64_t x, std::int64_t y, int) {
    const int glyph = static_cast<int>(sample_at(noise, x / 12, 100 + y / 16, 0)) % 32;
    const double ink = sample_at(noise, glyph * 12 + x % 12, y % 16, 0);
    return ink < 100 ? ink : 255;
  });
}

void check_left_to_host(const Picture& picture) {
  const EncodedSizes sizes = encoded_sizes(picture, usual_tile);
  CHECK(sizes.ratio_to_host(sizes.device) > 1.15);
  CHECK(sizes.tiles_for_host == sizes.tiles);
}

}  // namespace

TEST_CASE("noise of every type stays on the device, and is about as small as on the host") {
  for (const SampleTraits& sample : sample_types()) {
    if (sample.bytes == 1 || sample.is_float) {
      CAPTURE(sample.name);
      const EncodedSizes sizes =
          encoded_sizes(grainy(image_of({256, 256}, 3, sample.type)), {256, 256});
      CHECK(sizes.ratio_to_host(sizes.device) < 1.05);
      CHECK(sizes.tiles_for_host == 0);
    }
    const EncodedSizes sizes =
        encoded_sizes(random_bytes(image_of({256, 256}, 1, sample.type)), {256, 256});
    CHECK(sizes.ratio_to_host(sizes.device) < 1.001);
    CHECK(sizes.tiles_for_host == 0);
  }
}

TEST_CASE("flat tiles shrink to almost nothing") {
  for (const SampleTraits& sample : sample_types()) {
    CAPTURE(sample.name);
    const ImageInfo info = image_of(usual_tile, sample.bytes < 4 ? 3 : 1, sample.type);
    const Picture zeros = Picture::blank(info);
    const EncodedTile empty = deflate_and_check(zeros, usual_tile, {.sift = true}).front();
    CHECK(empty.bytes.size() < zeros.bytes.size() / 500);
    const EncodedTile flat = deflate_and_check(one_colour(info), usual_tile).front();
    CHECK(flat.bytes.size() < zeros.bytes.size() / 150);
  }
}

TEST_CASE("one colour and a mask stay on the device") {
  const Picture mask = painted(image_of(usual_tile), [](std::int64_t x, std::int64_t y, int) {
    return std::sin(static_cast<double>(x * x + 2 * y * y) / 5000) > 0 ? 255 : 0;
  });
  CHECK(encoded_sizes(one_colour(image_of(usual_tile, 3)), usual_tile).tiles_for_host == 0);
  CHECK(encoded_sizes(mask, usual_tile).tiles_for_host == 0);
}

TEST_CASE("tiles that matches would make much smaller are left to the host") {
  const ImageInfo info = image_of(usual_tile, 3);
  const Picture source = grainy(info);
  SECTION("grey stored as RGB") {
    check_left_to_host(
        painted(info, [&](auto x, auto y, int) { return sample_at(source, x, y, 0); }));
  }
  SECTION("enlarged") {
    check_left_to_host(painted(
        info, [&](auto x, auto y, int band) { return sample_at(source, x / 2, y / 2, band); }));
  }
  SECTION("a pattern that repeats only near the end of the window") {
    check_left_to_host(painted(
        info, [&](auto x, auto y, int band) { return sample_at(source, x, y % 19, band); }));
  }
  SECTION("text") {
    check_left_to_host(page_of_text());
  }
}

TEST_CASE("each tile of a chunk is sifted by its own content") {
  const ImageInfo info = image_of({768, 256}, 3);
  const Picture source = grainy(info);
  const Picture grey_in_the_middle = painted(info, [&](std::int64_t x, std::int64_t y, int band) {
    return sample_at(source, x, y, x / 256 == 1 ? 0 : band);
  });
  const std::vector tiles = deflate_and_check(grey_in_the_middle, {256, 256}, {.sift = true});
  CHECK(!tiles[0].for_host);
  CHECK(tiles[1].for_host);
  CHECK(!tiles[2].for_host);
}

TEST_CASE("real images are within 5% of the host's size, and stay on the device", "[real-files]") {
  const auto folder = real_files_or_skip();
  if (!folder) {
    return;
  }
  for (const char* name :
       {"scikit-image/astronaut.png", "scikit-image/ihc.png", "rasterio/RGB.byte.tif",
        "rio-tiler/scene_band1.tif", "rio-rgbify/elev.tif"}) {
    CAPTURE(name);
    const EncodedSizes sizes = encoded_sizes(read_picture(*folder / name), usual_tile);
    CHECK(sizes.ratio_to_host(sizes.device) < 1.05);
    CHECK(sizes.tiles_for_host == 0);
  }
}

TEST_CASE("a table of sizes for the images in MILLRACE_DEFLATE_FOLDER", "[.table]") {
  const char* folder = g_getenv("MILLRACE_DEFLATE_FOLDER");
  REQUIRE(folder != nullptr);
  const std::set<std::filesystem::path> paths(std::filesystem::directory_iterator(folder), {});
  fmt::print("{:36} {:>10} {:>7} {:>7}  tiles for the host\n", "", "host", "device", "auto");
  for (const std::filesystem::path& path : paths) {
    const Picture picture = read_picture(path);
    const Size covering{round_up(picture.info.size.width, 16),
                        round_up(picture.info.size.height, 16)};
    const EncodedSizes sizes = encoded_sizes(picture, smaller(covering, usual_tile));
    fmt::print("{:36} {:10} {:7.3f} {:7.3f}  {} of {}\n", path.filename().string(), sizes.host,
               sizes.ratio_to_host(sizes.device), sizes.ratio_to_host(sizes.automatic),
               sizes.tiles_for_host, sizes.tiles);
  }
}

}  // namespace millrace::test
