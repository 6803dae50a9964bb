#include <cstdlib>
#include <future>
#include <set>
#include <thread>

#include "formats/vips/library.hpp"
#include "formats/vips/saving.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pictures.hpp"
#include "tests/support/scratch_folder.hpp"

namespace millrace::test {
namespace {

using namespace std::string_literals;

ImageInfo with_alpha(ImageInfo info) {
  info.alpha = Alpha{.band = info.bands - 1};
  return info;
}

ImageInfo as_cmyk(Size size) {
  return {.size = size, .bands = 4, .colour = Colour::cmyk};
}

int largest_difference(const Picture& a, const Picture& b) {
  REQUIRE(a.info.size == b.info.size);
  REQUIRE(a.bytes.size() == b.bytes.size());
  int largest = 0;
  for (std::size_t index = 0; index < a.bytes.size(); ++index) {
    largest = std::max(largest, std::abs(std::to_integer<int>(a.bytes[index]) -
                                         std::to_integer<int>(b.bytes[index])));
  }
  return largest;
}

/// Saves 8-bit pixels with libvips alone. `path` may end in its options.
void write_with_libvips(const std::filesystem::path& path, const Picture& picture) {
  formats::vips::start_library();
  const formats::vips::Owned<VipsImage> image(vips_image_new_from_memory_copy(
      picture.bytes.data(), picture.bytes.size(), static_cast<int>(picture.info.size.width),
      static_cast<int>(picture.info.size.height), picture.info.bands, VIPS_FORMAT_UCHAR));
  REQUIRE(vips_image_write_to_file(image.get(), path.c_str(), nullptr) == 0);
}

std::string with_orientation(const std::string& jpeg, int orientation) {
  const std::string exif = "\xFF\xE1\0\x22"s + "Exif\0\0MM\0*\0\0\0\x08"s +
                           "\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + static_cast<char>(orientation) +
                           std::string(6, '\0');
  return jpeg.substr(0, 2) + exif + jpeg.substr(2);
}

}  // namespace

TEST_CASE_METHOD(ScratchFolder, "lossless formats keep every sample") {
  const auto [name, bands] = GENERATE(table<std::string, int>({
      {"a[compression=0].PNG", 1},
      {"a.png", 2},
      {"a.png", 3},
      {"a.png", 4},
      {"a.jp2", 1},
      {"a.jp2", 3},
      {"a.pgm", 1},
      {"a.ppm", 3},
  }));
  ImageInfo info = image_of({67, 45}, bands, GENERATE(SampleType::uint8, SampleType::uint16));
  info = bands % 2 == 0 ? with_alpha(info) : info;
  CAPTURE(name, bands, info.type);
  const Picture picture = Picture::noise(info);
  write_picture(path() / name, picture);
  // A format is known by its content, and brackets are part of a name.
  std::filesystem::rename(path() / name, path() / "b.tif[page=2]");
  const Picture read = read_picture(path() / "b.tif[page=2]");
  CHECK(read.same_pixels(picture));
  CHECK(read.info.alpha == info.alpha);
  CHECK(read.info.colour == info.colour);
}

TEST_CASE_METHOD(ScratchFolder, "lossy formats keep the bands and their meaning") {
  const auto [name, info] = GENERATE(table<std::string, ImageInfo>({
      {"a.jpg", image_of({70, 66})},
      {"a.jpeg", image_of({70, 66}, 3)},
      {"a.jpg", as_cmyk({70, 66})},
      {"a.webp", with_alpha(image_of({70, 66}, 4))},
      {"a.avif", with_alpha(image_of({70, 66}, 4))},
      {"a.heic", with_alpha(image_of({70, 66}, 4))},
      {"a.jxl", with_alpha(image_of({70, 66}, 4))},
      {"a.jxl", image_of({70, 66})},
  }));
  CAPTURE(name, info.bands);
  const Picture picture = Picture::ramps(info);
  write_picture(path() / name, picture);
  const Picture read = read_picture(path() / name);
  CHECK(largest_difference(read, picture) <= 6);
  CHECK(read.info.alpha == info.alpha);
  CHECK(read.info.colour == info.colour);
}

TEST_CASE_METHOD(ScratchFolder, "quality and compression_level reach the saver") {
  const auto size_with = [&](const char* name, const OutputFormat& format) {
    write_picture(path() / name, Picture::ramps(image_of({300, 200}, 3)), format);
    return std::filesystem::file_size(path() / name);
  };
  CHECK(size_with("a.jpg", {}) == size_with("a.jpg", {.quality = 90}));
  CHECK(size_with("a.jpg", {}) > size_with("a.jpg", {.quality = 50}));
  CHECK(size_with("a.png", {}) > size_with("a.png", {Compression::deflate, 9}));
}

TEST_CASE_METHOD(ScratchFolder, "the ICC profile is kept") {
  formats::vips::start_library();
  VipsBlob* blob = nullptr;
  REQUIRE(vips_profile_load("p3", &blob, nullptr) == 0);
  const auto* profile = static_cast<const std::byte*>(blob->area.data);
  ImageInfo info = image_of({64, 64}, 3);
  info.icc_profile = Blob(std::span(profile, blob->area.length));
  vips_area_unref(&blob->area);
  for (const char* name : {"a.png", "a.jpg", "a.webp", "a.avif"}) {
    CAPTURE(name);
    write_picture(path() / name, Picture::ramps(info));
    CHECK((formats::open_image(path() / name)->open_plane(0)->header().info.icc_profile ==
           info.icc_profile));
  }
}

TEST_CASE_METHOD(ScratchFolder, "readers of a sequential source work side by side, and skip") {
  const Picture picture = Picture::noise(image_of({1000, 2000}));
  write_picture(path() / "a.png", picture);
  const auto source = formats::open_image(path() / "a.png")->open_plane(0);
  const BlockLayout& layout = source->header().layout;
  REQUIRE(layout.sequential);
  REQUIRE(layout.grid.block == Size{1000, 524});
  const auto reads_right = [&](formats::BlockReader& reader, std::int64_t index) {
    std::vector<std::byte> block(layout.grid.block.area());
    std::jthread([&] { reader.read(index, block); }).join();
    const Rect rect = layout.grid.rect(index);
    return std::memcmp(block.data(), picture.view().row(rect.y), rect.area()) == 0;
  };
  const auto first = source->reader();
  const auto second = source->reader();
  CHECK(reads_right(*first, 0));
  CHECK(reads_right(*second, 2));
  CHECK(reads_right(*first, 3));
  CHECK(reads_right(*second, 3));
}

TEST_CASE_METHOD(ScratchFolder, "a codec that holds the whole image is charged for it") {
  const Picture picture = Picture::blank(image_of({100, 20'000}));
  const auto worker_bytes = [&](const std::string& name, const char* options) {
    write_with_libvips(path() / (name + options), picture);
    return formats::open_image(path() / name)->open_plane(0)->header().layout.worker_bytes;
  };
  CHECK(worker_bytes("a.png", "[interlace]") - worker_bytes("a.png", "") == 2'000'000);
  CHECK(worker_bytes("a.jpg", "[interlace]") - worker_bytes("a.jpg", "") == 4'000'000);
}

TEST_CASE_METHOD(ScratchFolder, "each EXIF orientation is applied") {
  const std::filesystem::path file = path() / "a.jpg";
  write_with_libvips(file.string() + "[strip]", Picture::noise(image_of({24, 16})));
  const Picture stored = read_picture(file);
  const int orientation = GENERATE(range(1, 9));
  set_contents(file, with_orientation(contents_of(file), orientation));

  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation / 2 == 3;
  Picture expected = Picture::blank(image_of(transposed ? Size{16, 24} : Size{24, 16}));
  for (int y = 0; y < 16; ++y) {
    for (int x = 0; x < 24; ++x) {
      expected.bytes[transposed ? x * 16 + y : y * 24 + x] =
          stored.view().row(from_bottom ? 15 - y : y)[from_right ? 23 - x : x];
    }
  }
  CAPTURE(orientation);
  CHECK(read_picture(file).same_pixels(expected));
}

TEST_CASE_METHOD(ScratchFolder, "a file cut to half its length is an error") {
  const auto file =
      path() / GENERATE("a.png", "a.jpg", "a.webp", "a.jp2", "a.jxl", "a.heic", "a.ppm");
  write_with_libvips(file, Picture::noise(image_of({120, 90}, 3)));
  std::filesystem::resize_file(file, std::filesystem::file_size(file) / 2);
  CHECK_THAT(read_error(file), ContainsSubstring("cut off or damaged"));
}

TEST_CASE_METHOD(ScratchFolder, "a JPEG's harmless faults pass, and corrupt data does not") {
  const std::filesystem::path file = path() / "a.jpg";
  write_picture(file, Picture::noise(image_of({120, 90})));
  const Picture stored = read_picture(file);
  const std::string whole = contents_of(file);

  set_contents(file, std::string(whole).insert(whole.find("\xFF\xDB"), "junk"));
  CHECK(read_picture(file).same_pixels(stored));
  set_contents(file, std::string(whole).erase(whole.size() / 2, whole.size() / 3));
  CHECK_THAT(read_error(file), ContainsSubstring("Corrupt JPEG data"));
}

TEST_CASE_METHOD(ScratchFolder, "a JPEG's fault is reported apart from those of other files") {
  const std::filesystem::path file = path() / "a.jpg";
  write_picture(file, Picture::noise(image_of({16, 16})));
  std::string jpeg = contents_of(file);
  set_contents(file, jpeg.insert(jpeg.find("\xFF\xDB"), "junk"));
  vips_error("another file", "%s", "left over");
  std::vector<std::future<void>> readers(4);
  for (std::future<void>& reader : readers) {
    reader = std::async(std::launch::async, [&] {
      for (int round = 0; round < 10; ++round) {
        read_picture(file);
      }
    });
  }
  for (std::future<void>& reader : readers) {
    CHECK_NOTHROW(reader.get());
  }
}

TEST_CASE_METHOD(ScratchFolder, "files that fail at the same moment each give their own reason") {
  write_picture(path() / "a.jpg", Picture::noise(image_of({120, 90})));
  std::string jpeg = contents_of(path() / "a.jpg");
  set_contents(path() / "a.jpg", jpeg.erase(jpeg.size() / 2, jpeg.size() / 3));
  write_with_libvips(path() / "a.png[interlace]", Picture::noise(image_of({120, 90})));
  std::string png = contents_of(path() / "a.png");
  set_contents(path() / "a.png", png.replace(png.find("IDAT") + 4, 2, "no"));

  const auto messages_for = [&](const char* name) {
    std::set<std::string> messages;
    for (int round = 0; round < 50; ++round) {
      try {
        read_picture(path() / name);
      } catch (const Error& error) {
        messages.insert(error.what());
      }
    }
    return messages;
  };
  const std::array names{"a.jpg", "a.png", "a.jpg", "a.png"};
  std::vector<std::future<std::set<std::string>>> readers;
  readers.reserve(names.size());
  for (const char* name : names) {
    readers.push_back(std::async(std::launch::async, messages_for, name));
  }
  for (std::size_t index = 0; index < names.size(); ++index) {
    const std::set<std::string> messages = readers[index].get();
    REQUIRE(messages.size() == 1);
    CHECK_THAT(*messages.begin(), ContainsSubstring(index % 2 == 0 ? "Corrupt JPEG data" : "png"));
  }
}

TEST_CASE_METHOD(ScratchFolder, "an absurd JPEG or PNM header is refused when it is opened") {
  const std::filesystem::path file = path() / "a.jp2";
  const auto error_for = [&](const std::string& contents) {
    set_contents(file, contents);
    return open_error(file);
  };
  write_picture(file, Picture::noise(image_of({64, 64})));
  std::string jp2 = contents_of(file);
  jp2.at(jp2.find("\xFF\x4F\xFF\x51") + 9) = '\xF0';
  CHECK_THAT(error_for(jp2), ContainsSubstring("claims 15728704x64 pixels; only a TIFF"));
  write_with_libvips(path() / "a.jpg[interlace]", Picture::blank(image_of({64, 64})));
  std::string jpeg = contents_of(path() / "a.jpg");
  CHECK_THAT(error_for(jpeg.replace(jpeg.rfind("\xFF\xC2") + 5, 4, "\x80\0\x90\0"s)),
             ContainsSubstring("claims 36864x32768 pixels, more than the file can hold"));
  CHECK_THAT(error_for("P6\n99999999999 5\n255\nxxx"), ContainsSubstring("claims 99999999999x5"));
  CHECK_THAT(error_for("P5\n0 0\n255\nx"), ContainsSubstring("claims 0x0"));
  CHECK_THAT(error_for("P5\n-3 1\n255\nx"), ContainsSubstring("claims -3x1"));
  CHECK_THAT(error_for("P5\n2 2\n255\nxxx"), ContainsSubstring("more than the file can hold"));
  CHECK_THAT(error_for("P5\n# 2 2"), ContainsSubstring("header is cut off"));
}

TEST_CASE_METHOD(ScratchFolder, "every format takes the smallest images") {
  const auto file =
      path() / GENERATE("a.png", "a.jpg", "a.webp", "a.avif", "a.heic", "a.jxl", "a.jp2", "a.ppm");
  const Size size = GENERATE(Size{1, 1}, Size{5, 2}, Size{3, 600});
  CAPTURE(file, size.width, size.height);
  const Picture picture = Picture::ramps(image_of(size, 3));
  write_picture(file, picture);
  CHECK(largest_difference(read_picture(file), picture) <= 12);
}

TEST_CASE_METHOD(ScratchFolder, "what libvips would misread is refused by name") {
  const std::filesystem::path file = path() / "a";
  const auto error_for = [&](const std::string& contents) {
    set_contents(file, contents);
    return open_error(file);
  };
  const Picture picture = Picture::noise(image_of({64, 64}, 3));
  write_picture(path() / "a.png", picture);
  std::string png = contents_of(path() / "a.png");
  CHECK_THAT(error_for(std::string(png).insert(33, "\0\0\0\x08"s + "acTL\0\0\0\x03"s + "loop-crc")),
             ContainsSubstring("it has 0 of its 3 frames"));
  CHECK_THAT(error_for(png.replace(16, 8, "\0\x10\0\0\0\x10\0\0"s)),
             ContainsSubstring("1048576x1048576 pixels, more than the file can hold"));
  png.at(16) = '\x7F';
  CHECK_THAT(error_for(png), ContainsSubstring("the limits are"));

  write_picture(path() / "a.jp2", Picture::noise(image_of({64, 64}, 1, SampleType::uint16)));
  std::string jp2 = contents_of(path() / "a.jp2");
  jp2[jp2.find("\xFF\x4F\xFF\x51") + 42] = 35;
  CHECK_THAT(error_for(jp2), ContainsSubstring("JPEG 2000 with 36-bit samples"));
  // A size of 8x8, and then an animation.
  CHECK_THAT(error_for("\xFF\x0A\x41\x04\x01"), ContainsSubstring("JPEG XL with an animation"));

  CHECK_THAT(error_for("P5\n1 1\n0\n1"), ContainsSubstring("its maximum is 0"));
  CHECK_THAT(error_for("P5 1 1 255 xP5 1 1 255 y"), ContainsSubstring("PNM with several planes"));
  CHECK_THAT(error_for("%PDF-1.7"), ContainsSubstring("PDF is not supported"));
  CHECK_THAT(error_for("<svg/>"), ContainsSubstring("SVG is not supported"));
  CHECK_THAT(error_for("stages: []"), ContainsSubstring("not a format that Millrace reads"));
}

TEST_CASE_METHOD(ScratchFolder, "a 16-bit PGM has its high byte first") {
  set_contents(path() / "a.pgm", "P5\n# A comment\n1 1\n65535\n\x01\x02");
  std::uint16_t sample = 0;
  std::memcpy(&sample, read_picture(path() / "a.pgm").bytes.data(), sizeof(sample));
  CHECK(sample == 0x0102);
}

TEST_CASE("what a format would drop is refused, with what would fit it") {
  const auto error_for = [](const char* name, const ImageInfo& info, OutputFormat format = {}) {
    return error_from(ErrorKind::job, [&] { layout_for(name, info, format); });
  };
  const ImageInfo rgb = image_of({9, 9}, 3);

  CHECK_THAT(error_for("a.jpg", image_of({9, 9}, 1, SampleType::uint16)),
             ContainsSubstring("a.jpg: JPEG cannot hold uint16") &&
                 ContainsSubstring("`rescale: uint8`") &&
                 ContainsSubstring("`type: uint8` with `clip: true`"));
  CHECK_THAT(error_for("a.png", image_of({9, 9}, 1, SampleType::float32)),
             ContainsSubstring("`rescale: uint16`"));
  CHECK_THAT(error_for("a.png", image_of({9, 9}, 4)),
             ContainsSubstring("has 4 that are not alpha"));
  CHECK_THAT(error_for("a.png", image_of({9, 9}, 2)),
             ContainsSubstring("has 2 that are not alpha"));
  CHECK_THAT(error_for("a.pgm", rgb), ContainsSubstring("holds 1 grey band,"));
  CHECK_THAT(error_for("a.jpg", with_alpha(image_of({9, 9}, 4))),
             ContainsSubstring("cannot hold alpha"));
  CHECK_THAT(error_for("a.webp", as_cmyk({9, 9})), ContainsSubstring("CMYK"));
  CHECK_THAT(error_for("a.jpg", image_of({65'501, 1})), ContainsSubstring("at most 65500"));
  CHECK_THAT(error_for("a.webp", image_of({1, 16'384})), ContainsSubstring("at most 16383"));
  CHECK_THAT(error_for("a.png", rgb, {.tile_px = 256}), ContainsSubstring("takes no tile"));
  CHECK_THAT(error_for("a.png", rgb, {Compression::lzw}),
             ContainsSubstring("no choice of compression"));
  CHECK_THAT(error_for("a.png", rgb, {.quality = 80}), ContainsSubstring("takes no quality"));
  CHECK_THAT(error_for("a.png", rgb, {.compression_level = 10}),
             ContainsSubstring("1 to 9, not 10"));
  CHECK_THAT(error_for("a.bmp", rgb), ContainsSubstring("one of .tif, .tiff, .png, .jpg"));
  CHECK_THAT(error_for("a", rgb), ContainsSubstring("the extension chooses the format"));
}

TEST_CASE_METHOD(ScratchFolder, "a sequential sink can be dropped in mid-file") {
  const auto file = path() / GENERATE("a.png", "a.jpg", "a.webp", "a.pgm");
  const Picture picture = Picture::blank(image_of({1000, 2000}));
  const Grid grid = layout_for(file, picture.info, {}).grid;
  auto sink = create_writer(file, {{{picture.info}}}, {});
  for (std::int64_t index = 0, count = GENERATE(0, 2); index < count; ++index) {
    write_block(*sink->writer({}), grid, index, picture);
  }
  CHECK_THAT(error_from(ErrorKind::internal, [&] { sink->finish({}); }),
             ContainsSubstring("every block"));
  sink.reset();
  CHECK(entry_count() == 0);
}

TEST_CASE_METHOD(ScratchFolder, "a saver that fails in mid-file releases its writer") {
  const Picture picture = Picture::noise(image_of({1000, 3000}));
  const std::string message = error_from(ErrorKind::file, [&] {
    const FileSizeLimit limit(1000);
    write_picture(path() / "a.png", picture);
  });
  CHECK_THAT(message, ContainsSubstring("a.png: cannot write"));
}

TEST_CASE("a pull out of order fails and does not wait") {
  formats::vips::RowChannel channel;
  const Picture picture = Picture::blank(image_of({4, 4}));
  CHECK_FALSE(channel.take(picture.view().subview({0, 2, 4, 2})));
}

}  // namespace millrace::test
