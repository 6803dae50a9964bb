#include "formats/array.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/units.hpp"

namespace millrace::formats {
namespace {

ArrayStrides strides_of(const InputArray& array) {
  const ArrayShape& shape = array.shape;
  const std::int64_t sample_bytes = traits(shape.type).bytes;
  const std::int64_t pixel_bytes = shape.bands * sample_bytes;
  return array.strides.value_or(ArrayStrides{pixel_bytes, shape.width * pixel_bytes, sample_bytes,
                                             shape.height * shape.width * pixel_bytes});
}

InputArray as_input(const OutputArray& array) {
  return {array.data, array.shape, array.strides};
}

struct ArrayAxis {
  std::int64_t stride_bytes = 0;
  std::int64_t count = 1;

  /// The distance from the first sample along the axis to the last.
  std::int64_t reach_bytes() const { return stride_bytes * (count - 1); }
};

/// A stride counts as 0 along an axis of one sample, where NumPy leaves it arbitrary.
std::array<ArrayAxis, 4> axes_of(const InputArray& array) {
  const auto axis = [](std::int64_t stride_bytes, std::int64_t count) {
    return ArrayAxis{count > 1 ? stride_bytes : 0, count};
  };
  const ArrayStrides strides = strides_of(array);
  return {axis(strides.x_bytes, array.shape.width), axis(strides.y_bytes, array.shape.height),
          axis(strides.band_bytes, array.shape.bands),
          axis(strides.plane_bytes, array.shape.planes)};
}

/// The lowest address of an array, and the address after its highest.
std::pair<std::uintptr_t, std::uintptr_t> address_range(const InputArray& array) {
  auto begin = reinterpret_cast<std::uintptr_t>(array.data);
  std::uintptr_t end = begin + traits(array.shape.type).bytes;
  for (const ArrayAxis& axis : axes_of(array)) {
    (axis.stride_bytes < 0 ? begin : end) += axis.reach_bytes();
  }
  return {begin, end};
}

template <std::size_t SampleBytes>
void copy_samples(const std::byte* from, std::int64_t from_stride, std::byte* to,
                  std::int64_t to_stride, std::int64_t count) {
  for (std::int64_t index = 0; index < count; ++index) {
    std::memcpy(to + index * to_stride, from + index * from_stride, SampleBytes);
  }
}

/// Copies a rectangle of `size` pixels. Each pointer is to the rectangle's first sample.
void copy_pixels(const std::byte* from, const ArrayStrides& from_strides, std::byte* to,
                 const ArrayStrides& to_strides, Size size, const ArrayShape& shape) {
  const std::int64_t sample_bytes = traits(shape.type).bytes;
  const auto has_whole_rows = [&](const ArrayStrides& strides) {
    return strides.x_bytes == shape.bands * sample_bytes &&
           (shape.bands == 1 || strides.band_bytes == sample_bytes);
  };
  const bool copies_rows = has_whole_rows(from_strides) && has_whole_rows(to_strides);
  constexpr std::array by_width{copy_samples<1>, copy_samples<2>, copy_samples<4>, copy_samples<8>};
  const auto copy_band = by_width.at(std::countr_zero(static_cast<unsigned>(sample_bytes)));
  for (std::int64_t y = 0; y < size.height; ++y) {
    const std::byte* from_row = from + y * from_strides.y_bytes;
    std::byte* to_row = to + y * to_strides.y_bytes;
    if (copies_rows) {
      std::memcpy(to_row, from_row, size.width * shape.bands * sample_bytes);
      continue;
    }
    for (int band = 0; band < shape.bands; ++band) {
      copy_band(from_row + band * from_strides.band_bytes, from_strides.x_bytes,
                to_row + band * to_strides.band_bytes, to_strides.x_bytes, size.width);
    }
  }
}

ArrayStrides strides_of(const PixelView& pixels, SampleType type) {
  return {pixels.pixel_bytes, pixels.pitch_bytes, traits(type).bytes};
}

/// The distance from an array's `data` to the first sample of a rectangle in a plane.
std::int64_t offset_bytes(const ArrayStrides& strides, const Rect& rect, std::int64_t plane) {
  return rect.x * strides.x_bytes + rect.y * strides.y_bytes + plane * strides.plane_bytes;
}

/// Any rectangle of an array costs the same to reach, so its blocks are a TIFF's usual tiles, or
/// smaller ones where pixels are large.
BlockLayout array_layout(const ImageInfo& info) {
  std::int64_t side_px = 512;
  while (side_px > 16 && side_px * side_px * info.pixel_bytes() > 4 * mib) {
    side_px /= 2;
  }
  return {.grid = {info.size, smaller(info.size, {side_px, side_px})}};
}

class ArraySource final : public BlockSource {
 public:
  ArraySource(const InputArray& array, std::int64_t plane, const ImageInfo& info)
      : array_(array),
        plane_(plane),
        header_{.info = info, .layout = array_layout(info), .format = "array"} {}

  const Header& header() const override { return header_; }
  std::unique_ptr<BlockReader> reader() const override { return std::make_unique<Reader>(*this); }

 private:
  class Reader final : public BlockReader {
   public:
    explicit Reader(const ArraySource& source) : source_(source) {}
    void read(std::int64_t index, std::span<std::byte> pixels) override {
      source_.read(index, pixels);
    }

   private:
    const ArraySource& source_;
  };

  void read(std::int64_t index, std::span<std::byte> pixels) const {
    ensure(std::ssize(pixels) >= header_.block_bytes(), "there is room for a block");
    const Grid& grid = header_.layout.grid;
    const std::int64_t pixel_bytes = header_.info.pixel_bytes();
    const PixelView block{pixels.data(), grid.rect(index), pixel_bytes,
                          grid.block.width * pixel_bytes};
    const ArrayStrides strides = strides_of(array_);
    copy_pixels(
        static_cast<const std::byte*>(array_.data) + offset_bytes(strides, block.rect, plane_),
        strides, block.data, strides_of(block, array_.shape.type), block.rect.size(), array_.shape);
  }

  InputArray array_;
  std::int64_t plane_;
  Header header_;
};

class ArrayDataset final : public Dataset {
 public:
  ArrayDataset(const InputArray& array, ImageKind kind) : array_(array) {
    const ArrayShape& shape = array.shape;
    info_ = {.size = {shape.width, shape.height},
             .bands = shape.bands,
             .type = shape.type,
             .white = default_white(shape.type),
             .kind = kind};
    if (kind == ImageKind::picture && (shape.bands == 2 || shape.bands == 4)) {
      info_.alpha = Alpha{shape.bands - 1};
    }
    info_.colour = shape.bands - (info_.alpha ? 1 : 0) == 3 ? Colour::rgb : Colour::grey;
    if (shape.planes > 1) {
      planes_ = {shape.planes, {{shape.planes, {Axis{'Z', shape.planes}}}}};
    }
  }

  const Planes& planes() const override { return planes_; }
  std::unique_ptr<BlockSource> open_plane(std::int64_t page) override {
    return std::make_unique<ArraySource>(array_, page, info_);
  }

 private:
  InputArray array_;
  ImageInfo info_;
  Planes planes_;
};

/// Blocks are written in place, so there is nothing to finish or publish.
class ArrayWriter final : public DatasetWriter {
 public:
  explicit ArrayWriter(const OutputArray& array) : array_(array) {}

  std::unique_ptr<BlockWriter> writer(Layer /*layer*/) override {
    return std::make_unique<Writer>(*this);
  }
  void next_plane(const ImageInfo& /*info*/) override { ++plane_; }
  void finish(const Copying& /*copying*/) override {}
  void publish() override {}

 private:
  class Writer final : public BlockWriter {
   public:
    explicit Writer(const ArrayWriter& sink) : sink_(sink) {}
    void encode(std::int64_t /*index*/, const PixelView& pixels) override { pixels_ = pixels; }
    void write() override { sink_.write(pixels_); }

   private:
    const ArrayWriter& sink_;
    PixelView pixels_;
  };

  void write(const PixelView& pixels) const {
    const ArrayShape& shape = array_.shape;
    ensure(plane_ < shape.planes && Rect::of({shape.width, shape.height}).contains(pixels.rect) &&
               pixels.pixel_bytes == shape.bands * traits(shape.type).bytes,
           "a block lies inside its array");
    const ArrayStrides strides = strides_of(as_input(array_));
    copy_pixels(pixels.data, strides_of(pixels, shape.type),
                static_cast<std::byte*>(array_.data) + offset_bytes(strides, pixels.rect, plane_),
                strides, pixels.rect.size(), shape);
  }

  OutputArray array_;
  std::int64_t plane_ = 0;
};

class ArrayDriver final : public Driver {
 public:
  /// An array states nothing about its samples. It claims to hold a profile, min-is-white and a
  /// palette all the same, so that the samples are not converted for display.
  explicit ArrayDriver(const OutputArray& array)
      : Driver({.name = "array",
                .output_extensions = {""},
                .abilities = {.holds_profile = true,
                              .holds_palette_alpha = true,
                              .holds_min_white = true,
                              .holds_planes = true,
                              .encodes_in_parallel = true}}),
        array_(array) {}

  std::unique_ptr<DatasetWriter> create(const storage::Location& /*output*/, const Stack& /*stack*/,
                                        const OutputFormat& /*format*/) const override {
    return std::make_unique<ArrayWriter>(array_);
  }

 protected:
  BlockLayout block_layout(const storage::Location& output, const ImageInfo& info,
                           const OutputFormat& /*format*/, Layer /*layer*/) const override {
    const ArrayShape& shape = array_.shape;
    if (info.bands != shape.bands) {
      fail(ErrorKind::job,
           "{}: it has {} bands, but the result has {}; Engine::result_shape() gives the result's",
           output.name(), shape.bands, info.bands);
    }
    if (info.type != shape.type) {
      fail(ErrorKind::job,
           "{}: its samples are {}, but the result's are {}; change the array, or convert the "
           "result with the output option `type`",
           output.name(), millrace::traits(shape.type).name, millrace::traits(info.type).name);
    }
    return array_layout(info);
  }

 private:
  OutputArray array_;
};

}  // namespace

void check_array(const std::string& name, const InputArray& array) {
  const ArrayShape& shape = array.shape;
  if (array.data == nullptr) {
    fail(ErrorKind::job, "{}: its data is null", name);
  }
  if (static_cast<std::size_t>(shape.type) >= sample_types().size()) {
    fail(ErrorKind::job, "{}: {} is not a SampleType", name, static_cast<int>(shape.type));
  }
  if (std::min(shape.width, shape.height) < 1 ||
      std::max(shape.width, shape.height) > max_side_px ||
      shape.width * shape.height > max_area_px) {
    fail(ErrorKind::job, "{}: it has {}x{} pixels; the limits are 1 to {} a side and {} in all",
         name, shape.width, shape.height, max_side_px, max_area_px);
  }
  if (shape.bands < 1 || shape.bands > max_bands || shape.planes < 1 || shape.planes > max_planes) {
    fail(ErrorKind::job, "{}: it has {} bands and {} planes; the limits are 1 to {} and 1 to {}",
         name, shape.bands, shape.planes, max_bands, max_planes);
  }
  // No machine has so much memory, and the four axes together cannot then overflow.
  constexpr std::int64_t max_reach_bytes = std::int64_t{1} << 60;
  for (const ArrayAxis& axis : axes_of(array)) {
    const std::int64_t max_stride_bytes = max_reach_bytes / axis.count;
    if (axis.stride_bytes > max_stride_bytes || axis.stride_bytes < -max_stride_bytes) {
      fail(ErrorKind::job, "{}: a stride of {} bytes reaches outside any memory", name,
           axis.stride_bytes);
    }
  }
}

void check_output_array(const std::string& name, const OutputArray& array) {
  check_array(name, as_input(array));
  std::array<ArrayAxis, 4> axes = axes_of(as_input(array));
  std::ranges::sort(axes, {}, [](const ArrayAxis& axis) { return std::abs(axis.stride_bytes); });
  std::int64_t inner_bytes = traits(array.shape.type).bytes;
  for (const ArrayAxis& axis : axes) {
    if (axis.count > 1 && std::abs(axis.stride_bytes) < inner_bytes) {
      fail(ErrorKind::job,
           "{}: its samples may overlap, since a stride of {} bytes must step over {}", name,
           axis.stride_bytes, inner_bytes);
    }
    inner_bytes += std::abs(axis.reach_bytes());
  }
}

bool may_overlap(const InputArray& input, const OutputArray& output) {
  const auto [input_begin, input_end] = address_range(input);
  const auto [output_begin, output_end] = address_range(as_input(output));
  return input_begin < output_end && output_begin < input_end;
}

std::unique_ptr<Dataset> open_array(const std::string& name, const InputArray& array,
                                    const ReadOptions& options) {
  if (options.level != 0) {
    fail(ErrorKind::job, "{}: there is no level {}; an array has only level 0", name,
         options.level);
  }
  return std::make_unique<ArrayDataset>(array, options.kind.value_or(ImageKind::measurement));
}

DriverTable::Row array_driver(const OutputArray& array) {
  return std::make_shared<ArrayDriver>(array);
}

}  // namespace millrace::formats
