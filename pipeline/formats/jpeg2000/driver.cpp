#include "formats/jpeg2000/driver.hpp"

#include <openjpeg.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <utility>
#include <vector>
#include "core/text.hpp"
#include "core/units.hpp"
#include "formats/adapters.hpp"
#include "formats/dataset.hpp"
#include "formats/jpeg2000/description.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/vips/loaders.hpp"

namespace millrace::formats::jpeg2000 {
namespace {

/// Decodes parts of a codestream with OpenJPEG, for one thread at a time.
class Decoder {
 public:
  /// `file` and `codestream` must outlive the decoder.
  Decoder(const storage::File& file, const Codestream& codestream)
      : file_(file), codestream_(codestream) {}
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  /// Decodes the components within `area` of the reference grid. The result lasts until the next
  /// call.
  const opj_image_t& decode(const Rect& area);

 private:
  void open();
  void check(bool has_succeeded);

  static OPJ_SIZE_T on_read(void* data, OPJ_SIZE_T bytes, void* decoder);
  static OPJ_OFF_T on_skip(OPJ_OFF_T bytes, void* decoder);
  static OPJ_BOOL on_seek(OPJ_OFF_T position, void* decoder);
  static void on_error(const char* message, void* decoder);

  const storage::File& file_;
  const Codestream& codestream_;
  std::int64_t position_ = 0;  ///< The next byte to read, from the start of the codestream.
  std::string first_error_;
  std::unique_ptr<opj_stream_t, void (*)(opj_stream_t*)> stream_{nullptr, opj_stream_destroy};
  std::unique_ptr<opj_codec_t, void (*)(opj_codec_t*)> codec_{nullptr, opj_destroy_codec};
  std::unique_ptr<opj_image_t, void (*)(opj_image_t*)> image_{nullptr, opj_image_destroy};
};

const opj_image_t& Decoder::decode(const Rect& area) {
  // OpenJPEG can decode a second area only if the image is one tile.
  if (!image_ || codestream_.tile_count > 1) {
    open();
  }
  const auto narrow = [](std::int64_t value) { return static_cast<OPJ_INT32>(value); };
  check(opj_set_decode_area(codec_.get(), image_.get(), narrow(area.x), narrow(area.y),
                            narrow(area.right()), narrow(area.bottom())) != 0 &&
        opj_decode(codec_.get(), stream_.get(), image_.get()) != 0);
  const auto has_samples = [](const opj_image_comp_t& component) {
    return component.data != nullptr && component.w > 0 && component.h > 0;
  };
  check(image_->numcomps == codestream_.components.size() &&
        std::ranges::all_of(std::span(image_->comps, image_->numcomps), has_samples));
  return *image_;
}

void Decoder::open() {
  image_.reset();
  position_ = 0;
  codec_.reset(opj_create_decompress(OPJ_CODEC_J2K));
  stream_.reset(opj_stream_create(16 * kib, OPJ_TRUE));
  if (!codec_ || !stream_) {
    throw std::bad_alloc();
  }
  opj_set_error_handler(codec_.get(), on_error, this);
  opj_stream_set_user_data(stream_.get(), this, nullptr);
  opj_stream_set_user_data_length(stream_.get(), codestream_.bytes);
  opj_stream_set_read_function(stream_.get(), on_read);
  opj_stream_set_skip_function(stream_.get(), on_skip);
  opj_stream_set_seek_function(stream_.get(), on_seek);
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  opj_image_t* image = nullptr;
  const bool has_header = opj_setup_decoder(codec_.get(), &parameters) != 0 &&
                          opj_read_header(stream_.get(), codec_.get(), &image) != 0;
  image_.reset(image);
  check(has_header);
}

void Decoder::check(bool has_succeeded) {
  if (!has_succeeded) {
    image_.reset();
    vips::fail_damaged(file_, format_name,
                       first_error_.empty() ? "a component does not decode" : first_error_);
  }
}

OPJ_SIZE_T Decoder::on_read(void* data, OPJ_SIZE_T bytes, void* decoder) {
  auto& self = *static_cast<Decoder*>(decoder);
  const auto left_bytes =
      static_cast<OPJ_SIZE_T>(std::max<std::int64_t>(self.codestream_.bytes - self.position_, 0));
  const ssize_t count =
      TEMP_FAILURE_RETRY(pread(self.file_.descriptor(), data, std::min(bytes, left_bytes),
                               self.codestream_.offset + self.position_));
  if (count <= 0) {
    return static_cast<OPJ_SIZE_T>(-1);
  }
  self.position_ += count;
  return count;
}

OPJ_OFF_T Decoder::on_skip(OPJ_OFF_T bytes, void* decoder) {
  static_cast<Decoder*>(decoder)->position_ += bytes;
  return bytes;
}

OPJ_BOOL Decoder::on_seek(OPJ_OFF_T position, void* decoder) {
  static_cast<Decoder*>(decoder)->position_ = position;
  return OPJ_TRUE;
}

void Decoder::on_error(const char* message, void* decoder) {
  std::string& first = static_cast<Decoder*>(decoder)->first_error_;
  if (first.empty()) {
    first = trimmed(message);
  }
}

struct DescribedFile {
  storage::File file;
  Description description;
};

/// How many rows of the reference grid are decoded at once: whole tiles, unless those are tall.
std::int64_t strip_rows(const Codestream& stream) {
  constexpr std::int64_t wanted_rows = 512;
  const std::int64_t tile_rows = stream.first_tile.height;
  return tile_rows > 2 * wanted_rows ? wanted_rows : divide_up(wanted_rows, tile_rows) * tile_rows;
}

BlockLayout layout_of(const Description& description) {
  const Codestream& stream = description.codestream;
  const ImageInfo& info = description.header.info;
  // OpenJPEG holds 32-bit samples for the strip and for the tile that it works on, the bytes of
  // the tiles that the strip touches, and the parameters of every tile.
  const auto components = std::ssize(stream.components);
  const std::int64_t samples =
      info.size.width * std::min(strip_rows(stream), info.size.height) * components;
  return {.grid = {info.size, {info.size.width, rows_per_block(info)}},
          .sequential = true,
          .worker_bytes = 8 * mib + 12 * samples + 2 * stream.bytes +
                          stream.tile_count * (6 + components) * kib,
          .is_compressed = true};
}

void ycc_to_rgb(const Precision& precision, std::span<std::vector<std::int32_t>> bands) {
  const double neutral = precision.is_signed ? 0 : std::ldexp(1, precision.bits - 1);
  const auto sample = [&](double value) {
    return static_cast<std::int32_t>(std::lround(std::clamp(value, 0.0, precision.highest())));
  };
  for (std::size_t x = 0; x < bands[0].size(); ++x) {
    const double luma = bands[0][x];
    const double blue = bands[1][x] - neutral;
    const double red = bands[2][x] - neutral;
    bands[0][x] = sample(luma + 1.402 * red);
    bands[1][x] = sample(luma - 0.344136 * blue - 0.714136 * red);
    bands[2][x] = sample(luma + 1.772 * blue);
  }
}

/// Interleaves one band into a row of pixels. `Sample` is unsigned even for signed samples, since
/// the low bytes are the same.
template <typename Sample>
void store_band(const std::vector<std::int32_t>& values, double gain, std::byte* to,
                std::int64_t pixel_bytes) {
  for (const std::int32_t value : values) {
    const auto sample = static_cast<Sample>(gain == 1 ? value : std::lround(value * gain));
    std::memcpy(to, &sample, sizeof(sample));
    to += pixel_bytes;
  }
}

class StripReader final : public BlockReader {
 public:
  explicit StripReader(const DescribedFile& described)
      : description_(described.description),
        stream_(description_.codestream),
        decoder_(described.file, stream_),
        row_(description_.bands.size(), std::vector<std::int32_t>(stream_.pixels.width)) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Header& header = description_.header;
    ensure(std::ssize(pixels) >= header.block_bytes(), "there is room for a block");
    const PixelView block =
        PixelView::tight(pixels.data(), header.layout.grid.rect(index), header.info.pixel_bytes());
    for (std::int64_t row = 0; row < block.rect.height; ++row) {
      read_row((stream_.pixels.y + block.rect.y + row) * stream_.pixel_spacing.height,
               block.row(row));
    }
  }

 private:
  void read_row(std::int64_t grid_y, std::byte* to) {
    if (strip_ == nullptr || grid_y >= strip_bottom_) {
      decode_strip(grid_y);
    }
    for (std::size_t band = 0; band < row_.size(); ++band) {
      fetch(description_.bands[band], grid_y, row_[band]);
    }
    if (description_.is_ycc) {
      ycc_to_rgb(description_.bands.front().precision, row_);
    }
    const ImageInfo& info = description_.header.info;
    const std::int64_t sample_bytes = traits(info.type).bytes;
    constexpr std::array stores{store_band<std::uint8_t>, store_band<std::uint16_t>,
                                store_band<std::uint32_t>};
    for (std::size_t band = 0; band < row_.size(); ++band) {
      stores.at(sample_bytes / 2)(row_[band], description_.bands[band].gain,
                                  to + band * sample_bytes, info.pixel_bytes());
    }
  }

  void decode_strip(std::int64_t grid_y) {
    const std::int64_t rows = strip_rows(stream_);
    const std::int64_t bottom = grid_y + rows - (grid_y - stream_.first_tile.y) % rows;
    // A subsampled component's sample for the first row may lie above that row.
    std::int64_t top = grid_y;
    for (const Component& component : stream_.components) {
      top = std::min(top, grid_y - grid_y % component.spacing.height);
    }
    strip_ = nullptr;
    strip_ = &decoder_.decode(
        intersection(stream_.area, {stream_.area.x, top, stream_.area.width, bottom - top}));
    strip_bottom_ = bottom;
  }

  /// Copies one row of a band from the strip, repeating the samples of a subsampled component.
  void fetch(const BandSource& band, std::int64_t grid_y, std::vector<std::int32_t>& values) const {
    const opj_image_comp_t& component = strip_->comps[band.component];
    const auto within = [](std::int64_t index, std::int64_t count) {
      return std::clamp<std::int64_t>(index, 0, count - 1);
    };
    const OPJ_INT32* samples =
        component.data + within(grid_y / component.dy - component.y0, component.h) * component.w;
    if (component.dx == stream_.pixel_spacing.width && component.w == values.size()) {
      std::copy_n(samples, values.size(), values.begin());
    } else {
      for (std::int64_t x = 0; x < std::ssize(values); ++x) {
        const std::int64_t grid_x = (stream_.pixels.x + x) * stream_.pixel_spacing.width;
        values[x] = samples[within(grid_x / component.dx - component.x0, component.w)];
      }
    }
    if (!band.table.empty()) {
      for (std::int32_t& value : values) {
        value = band.table[within(value, std::ssize(band.table))];
      }
    }
  }

  const Description& description_;
  const Codestream& stream_;
  Decoder decoder_;
  const opj_image_t* strip_ = nullptr;
  std::int64_t strip_bottom_ = 0;
  std::vector<std::vector<std::int32_t>> row_;  ///< The current row, by band.
};

class StripSource final : public BlockSource {
 public:
  explicit StripSource(std::shared_ptr<const DescribedFile> described)
      : described_(std::move(described)) {}

  const Header& header() const override { return described_->description.header; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<StripReader>(*described_);
  }

 private:
  std::shared_ptr<const DescribedFile> described_;
};

class Jpeg2000Dataset final : public Dataset {
 public:
  Jpeg2000Dataset(DescribedFile described, ReadOptions options)
      : described_(std::make_shared<const DescribedFile>(std::move(described))),
        options_(std::move(options)) {}

  const Planes& planes() const override { return planes_; }

  std::unique_ptr<BlockSource> open_plane(std::int64_t /*page*/) override {
    const int orientation = described_->description.header.info.metadata.orientation;
    return upright(std::make_unique<StripSource>(described_), options_.orient ? orientation : 1,
                   options_.spool_folder);
  }

 private:
  std::shared_ptr<const DescribedFile> described_;
  ReadOptions options_;
  Planes planes_;
};

class Jpeg2000Driver final : public Driver {
 public:
  Jpeg2000Driver()
      : Driver({.name = std::string(format_name), .input_extensions = {".jp2", ".j2k"}}) {}

  bool recognises(const OpenRequest& request) const override {
    const std::string_view start = request.first_bytes;
    return part_of(start, 4).starts_with("jP  ") || start.starts_with(codestream_start);
  }

  std::unique_ptr<Dataset> open(OpenRequest request) const override {
    vips::check_allowed(request.file, vips::jpeg_2000_loader, request.options);
    check_full_size(request.file, request.options.level, format_name);
    Description description = describe(request.file, request.options);
    description.header.layout = layout_of(description);
    return std::make_unique<Jpeg2000Dataset>(
        DescribedFile{std::move(request.file), std::move(description)}, request.options);
  }
};

}  // namespace

DriverTable::Row driver() {
  return std::make_shared<Jpeg2000Driver>();
}

}  // namespace millrace::formats::jpeg2000
