#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <numeric>
#include <vector>

#include "millrace/millrace.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pictures.hpp"
#include "tests/support/scratch_folder.hpp"

namespace millrace {
namespace {

using test::Picture;

ArrayShape shape_of(const Picture& picture) {
  const ImageInfo& info = picture.info;
  return {info.size.width, info.size.height, info.bands, info.type};
}

InputArray array_of(const Picture& picture) {
  return {picture.bytes.data(), shape_of(picture)};
}

void run_or_fail(Engine& engine, const Job& job) {
  if (const Report report = engine.run(job); report.error) {
    FAIL(report.error->what());
  }
}

/// A region of a job's result, in a tight array.
Picture region_of(Engine& engine, Job job, const Rect& rect) {
  const ArrayShape whole = engine.result_shape(job);
  Picture region = Picture::blank(test::image_of(rect.size(), whole.bands, whole.type));
  run_or_fail(engine, job.output({region.bytes.data(), shape_of(region)}, {rect.x, rect.y}));
  return region;
}

Picture cut_from(const Picture& whole, const Rect& rect) {
  Picture cut = Picture::blank(test::image_of(rect.size(), whole.info.bands, whole.info.type));
  copy_overlap(whole.view(), PixelView::tight(cut.bytes.data(), rect, whole.info.pixel_bytes()));
  return cut;
}

enum class Order { interleaved, planar, columns_first, reversed, unaligned };

/// A picture's samples in some order, with canary bytes between and around them.
class StridedBuffer {
 public:
  StridedBuffer(const ArrayShape& shape, Order order)
      : shape_(shape), sample_bytes_(traits(shape.type).bytes) {
    const std::int64_t size = sample_bytes_;
    const std::int64_t pixel = shape.bands * size;
    const std::int64_t row = (shape.width + 3) * pixel;
    const std::array<ArrayStrides, 5> strides{
        {{pixel, row, size},
         {size, shape.width * size, shape.width * shape.height * size},
         {shape.height * pixel, pixel, size},
         {-pixel, -row, -size},
         {pixel + 1, row + shape.width, size}}};
    strides_ = strides.at(static_cast<std::size_t>(order));
    // The first sample is in the middle, so that strides of either sign fit.
    bytes_.assign(2 * (row + shape.width) * (shape.height + 1), std::byte{0xA5});
  }

  InputArray input() { return {first(), shape_, strides_}; }
  OutputArray output() { return {first(), shape_, strides_}; }
  bool same_bytes(const StridedBuffer& other) const { return bytes_ == other.bytes_; }

  void fill(const Picture& picture) {
    const std::byte* sample = picture.bytes.data();
    for (std::int64_t y = 0; y < shape_.height; ++y) {
      for (std::int64_t x = 0; x < shape_.width; ++x) {
        for (int band = 0; band < shape_.bands; ++band, sample += sample_bytes_) {
          std::memcpy(
              first() + x * strides_.x_bytes + y * strides_.y_bytes + band * strides_.band_bytes,
              sample, sample_bytes_);
        }
      }
    }
  }

 private:
  std::byte* first() { return &bytes_[bytes_.size() / 2]; }

  ArrayShape shape_;
  std::int64_t sample_bytes_;
  ArrayStrides strides_;
  std::vector<std::byte> bytes_;
};

/// Noise without NaN, whose bits a copy need not keep.
Picture numeric_noise(const ImageInfo& info) {
  Picture picture = Picture::noise(info);
  if (const SampleTraits& sample = traits(info.type); sample.is_float) {
    for (std::int64_t at = sample.bytes - 1; at < std::ssize(picture.bytes); at += sample.bytes) {
      picture.bytes[at] = std::byte{0x40};
    }
  }
  return picture;
}

}  // namespace

TEST_CASE("arrays of every type and order are read and written, and their gaps are left alone") {
  Engine engine;
  for (const SampleTraits& sample : sample_types()) {
    // The picture is more than one block wide.
    const Picture picture = numeric_noise(test::image_of({531, 7}, 3, sample.type));
    using enum Order;
    for (const auto& [from, to] : {std::pair{interleaved, planar},
                                   {planar, columns_first},
                                   {columns_first, reversed},
                                   {reversed, unaligned},
                                   {unaligned, interleaved}}) {
      CAPTURE(sample.name, from, to);
      StridedBuffer input(shape_of(picture), from);
      StridedBuffer output(shape_of(picture), to);
      StridedBuffer expected = output;
      input.fill(picture);
      expected.fill(picture);
      run_or_fail(engine, Job().input(input.input()).output(output.output()));
      CHECK(output.same_bytes(expected));
    }
  }
}

TEST_CASE("an array gives the pixels that a file does, whole and in regions") {
  const test::ScratchFolder folder;
  const Picture picture = Picture::noise(test::image_of({700, 600}, 3));
  test::write_picture(folder / "in.tif", picture);
  Engine engine;
  Job job;
  job.stage("gaussian_blur: 2").stage("stretch").stage("resize: 0.9");
  job.input(folder / "in.tif").input_option("kind", "picture");
  run_or_fail(engine, job.output(folder / "from_file.tif"));
  const Picture expected = test::read_picture(folder / "from_file.tif");
  CHECK(engine.result_shape(job) == shape_of(expected));
  CHECK(region_of(engine, job, {5, 9, 93, 7}).same_pixels(cut_from(expected, {5, 9, 93, 7})));

  run_or_fail(engine, job.input(array_of(picture)).output(folder / "from_array.tif"));
  CHECK(test::read_picture(folder / "from_array.tif").same_pixels(expected));
  for (const Rect& rect : {Rect{0, 0, 630, 540}, Rect{500, 400, 130, 140}, Rect{629, 0, 1, 1}}) {
    CHECK(region_of(engine, job, rect).same_pixels(cut_from(expected, rect)));
  }
  CHECK(folder.entry_count() == 3);
}

TEST_CASE("a region of an immense array reads only the blocks that it needs") {
  // With strides of 0, one sample stands for a terabyte.
  const std::uint8_t grey = 77;
  std::vector<std::uint8_t> region(100);
  Job job;
  job.input({&grey, {1'000'000, 1'000'000}, ArrayStrides{}}).stage("gaussian_blur: 1");
  const Report report = Engine().run(job.output({region.data(), {10, 10}}, {512'100, 100}));
  REQUIRE_FALSE(report.error);
  CHECK(report.decoded_bytes == 512 * 512);
  CHECK(std::ranges::count(region, grey) == 100);
}

TEST_CASE("a run sees what the caller has changed in an array since the last run") {
  std::vector<std::uint8_t> samples{10, 20, 40};
  std::vector<std::uint8_t> result(3);
  Engine engine;
  Job job;
  job.input({samples.data(), {3, 1}}).stage("stretch").output({result.data(), {3, 1}});
  run_or_fail(engine, job);
  const std::vector<std::uint8_t> first = result;
  std::ranges::copy(std::array{140, 120, 110}, samples.begin());
  run_or_fail(engine, job);
  CHECK(result == std::vector<std::uint8_t>(first.rbegin(), first.rend()));
}

TEST_CASE("named arrays are combined, and only the planes that are asked for are computed") {
  std::vector<std::uint16_t> stack(5 * 2 * 3);
  std::iota(stack.begin(), stack.end(), std::uint16_t{0});
  const std::vector<std::uint16_t> bias(2 * 3, 100);
  const ArrayShape plane{3, 2, 1, SampleType::uint16};
  const ArrayShape five_planes{3, 2, 1, SampleType::uint16, 5};
  Engine engine;
  Job job;
  job.input("a", {stack.data(), five_planes}).input("b", {bias.data(), plane});
  job.stage("expr: a + b").output_option("type", "uint16");
  CHECK(engine.result_shape(job) == five_planes);

  std::vector<std::uint16_t> region(4);
  job.output({region.data(), {2, 1, 1, SampleType::uint16, 2}}, {.x = 1, .y = 1, .plane = 2});
  const Report report = engine.run(job);
  REQUIRE_FALSE(report.error);
  CHECK(region == std::vector<std::uint16_t>{116, 117, 122, 123});
  CHECK(report.items.at(0).chunks == 2);
}

TEST_CASE("a path replaces an array, and an array ignores the keys of a file's encoding") {
  const test::ScratchFolder folder;
  const Picture picture = Picture::noise(test::image_of({9, 7}));
  test::write_picture(folder / "in.tif", picture);
  Engine engine;
  Job job = Job::from_yaml("output: {path: a.tif, layout: cog, compression: jpeg}");
  job.input(InputArray{}).input(folder / "in.tif");
  CHECK(region_of(engine, job, {0, 0, 9, 7}).same_pixels(picture));

  run_or_fail(engine,
              Job().input(array_of(picture)).output(OutputArray{}).output(folder / "b.png"));
  CHECK(test::read_picture(folder / "b.png").same_pixels(picture));
}

TEST_CASE("a wrong array is refused, and nothing is written") {
  const test::ScratchFolder folder;
  std::vector<std::uint8_t> samples(64);
  std::vector<std::uint8_t> result(512, 9);
  const InputArray input{samples.data(), {8, 8}};
  const OutputArray output{result.data(), {8, 8}};
  const auto sound = [&] { return Job().input(input).output(output); };
  Engine engine;
  const auto check_refused = [&](const Job& job, const std::string& words) {
    const Report report = engine.run(job);
    REQUIRE(report.error);
    CHECK(report.error->kind() == ErrorKind::job);
    CHECK_THAT(report.error->what(), ContainsSubstring(words));
  };
  constexpr std::int64_t huge = std::numeric_limits<std::int64_t>::max();

  check_refused(sound().input({nullptr, {8, 8}}), "<input array>: its data is null");
  check_refused(sound().input({samples.data(), {0, 8}}), "it has 0x8 pixels");
  check_refused(sound().input({samples.data(), {huge, huge}}), "the limits are 1 to");
  check_refused(sound().input({samples.data(), {8, 8, 0}}), "it has 0 bands");
  check_refused(sound().input({samples.data(), {8, 8}, {{1, -huge}}}), "outside any memory");
  check_refused(sound().input_option("level", "1"), "there is no level 1");
  check_refused(sound().input("input", input), "given twice");

  check_refused(sound().output({nullptr, {8, 8}}), "<output array>: its data is null");
  check_refused(sound().output({result.data(), {8, 8, 3}}), "3 bands, but the result has 1");
  check_refused(sound().output({result.data(), {8, 8, 1, SampleType::float32}}),
                "its samples are float32, but the result's are uint8");
  check_refused(sound().output({result.data(), {9, 8}}), "9x8 at 0,0 reaches outside the 8x8");
  check_refused(sound().output(output, {0, 1}), "8x8 at 0,1 reaches outside the 8x8");
  check_refused(sound().output(output, {-1, 0}), "lies outside the result");
  check_refused(sound().output(output, {huge, 0}), "lies outside the result");
  check_refused(sound().output(output, {.plane = 1}), "the result's last plane is 0");
  check_refused(sound().output({result.data(), {8, 8}, {{1, 7}}}), "its samples may overlap");
  check_refused(sound().output({&samples.back(), {1, 1}}), "overlaps <input array>");
  check_refused(sound().input({&result[70], {8, 8}, {{-1, 8}}}), "overlaps <input array>");

  check_refused(sound().resume(), "cannot be resumed or sharded");
  check_refused(sound().shard(0, 2), "cannot be resumed or sharded");
  check_refused(sound().output(folder / "a.tif").resume(), "cannot be resumed or sharded");
  CHECK(engine.merge(sound()).error);
  check_refused(sound().inputs({folder / "a.tif", folder / "b.tif"}),
                "takes one image, but the input names 2 files");

  CHECK(std::ranges::count(result, 9) == std::ssize(result));
  CHECK(folder.entry_count() == 0);
  CHECK_THROWS_WITH(engine.result_shape(Job().input(input).stage("bands: 5")),
                    ContainsSubstring("bands"));
}

}  // namespace millrace
