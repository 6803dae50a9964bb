#include "formats/jpeg2000/pixels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

namespace millrace::formats::jpeg2000 {
namespace {

/// Gives the values of one band row by row. A row that needs no change is not copied.
class BandRows {
 public:
  BandRows(const Description& description, const BandSource& band, const Samples& samples,
           const Rect& rect)
      : band_(band), samples_(samples), row_(rect.width) {
    const Codestream& stream = description.codestream;
    const Component& component = stream.components[band.component];
    const Rect image = stream.pixels(description.level);
    const std::int64_t across = component.spacing.width / stream.pixel_spacing.width;
    needed_ = samples_for(description, component, rect);
    top_ = image.y + rect.y;
    down_ = component.spacing.height / stream.pixel_spacing.height;
    for (std::int64_t x = 0; x < rect.width && across > 1; ++x) {
      const std::int64_t column = std::max((image.x + rect.x + x) / across, needed_.x);
      columns_.push_back(static_cast<std::int32_t>(column - needed_.x));
    }
  }

  /// The values of row `y` of the rectangle, before any change of colour or gain.
  const std::int32_t* fetch(std::int64_t y) {
    const std::int32_t* values = samples_.at(needed_.x, std::max((top_ + y) / down_, needed_.y));
    if (!columns_.empty()) {
      std::ranges::transform(columns_, row_.begin(), [=](std::int32_t x) { return values[x]; });
      values = row_.data();
    }
    if (!band_.table.empty()) {
      const auto last = static_cast<std::int32_t>(band_.table.size() - 1);
      std::transform(values, values + row_.size(), row_.begin(),
                     [&](std::int32_t index) { return band_.table[std::clamp(index, 0, last)]; });
      values = row_.data();
    }
    return values;
  }

  /// Room for one row, which may hold the result of the last fetch().
  std::span<std::int32_t> scratch() { return row_; }

 private:
  const BandSource& band_;
  Samples samples_;
  Rect needed_;
  std::int64_t top_ = 0;
  std::int64_t down_ = 1;              ///< How many rows of pixels share a row of samples.
  std::vector<std::int32_t> columns_;  ///< The sample of each pixel, if the band is subsampled.
  std::vector<std::int32_t> row_;
};

/// Rounds to the nearest value from 0 to `highest`. Unlike std::lround, this is no library call.
std::int32_t round_within(double value, double highest) {
  return static_cast<std::int32_t>(std::min(std::max(value + 0.5, 0.0), highest));
}

/// Converts the first three `rows` into their bands' scratch, and points them there.
void ycc_to_rgb(const Precision& precision, std::span<BandRows> bands,
                std::span<const std::int32_t*> rows) {
  const double neutral = precision.is_signed ? 0 : std::ldexp(1, precision.bits - 1);
  const double highest = precision.highest();
  const std::array rgb{bands[0].scratch(), bands[1].scratch(), bands[2].scratch()};
  for (std::size_t x = 0; x < rgb[0].size(); ++x) {
    const double luma = rows[0][x];
    const double blue = rows[1][x] - neutral;
    const double red = rows[2][x] - neutral;
    rgb[0][x] = round_within(luma + 1.402 * red, highest);
    rgb[1][x] = round_within(luma - 0.344136 * blue - 0.714136 * red, highest);
    rgb[2][x] = round_within(luma + 1.772 * blue, highest);
  }
  std::ranges::transform(rgb, rows.begin(), [](auto row) { return row.data(); });
}

const std::int32_t* stretched(const std::int32_t* values, double gain,
                              std::span<std::int32_t> scratch) {
  std::transform(values, values + scratch.size(), scratch.begin(),
                 [=](std::int32_t value) { return round_within(value * gain, INT32_MAX); });
  return scratch.data();
}

/// Interleaves one band into a row of pixels. `Sample` is unsigned even for signed samples, since
/// the low bytes are the same.
template <typename Sample>
void store_band(std::span<const std::int32_t> values, std::byte* to, std::int64_t pixel_bytes) {
  const auto store = [=](std::size_t stride) {
    for (std::size_t x = 0; x < values.size(); ++x) {
      const auto sample = static_cast<Sample>(values[x]);
      std::memcpy(to + x * stride, &sample, sizeof(sample));
    }
  };
  // A constant stride lets the compiler vectorise the loop for an image of one band.
  if (pixel_bytes == sizeof(Sample)) {
    store(sizeof(Sample));
  } else {
    store(pixel_bytes);
  }
}

}  // namespace

Rect samples_for(const Description& description, const Component& component, const Rect& rect) {
  const Codestream& stream = description.codestream;
  const Rect image = stream.pixels(description.level);
  const Size pixels_per_sample{component.spacing.width / stream.pixel_spacing.width,
                               component.spacing.height / stream.pixel_spacing.height};
  const Rect all = samples_in(image, pixels_per_sample);
  const Rect before = cells_touching(rect.moved(image.x, image.y), pixels_per_sample);
  const std::int64_t x = std::max(before.x, all.x);
  const std::int64_t y = std::max(before.y, all.y);
  return {x, y, std::max<std::int64_t>(before.right() - x, 1),
          std::max<std::int64_t>(before.bottom() - y, 1)};
}

void make_pixels(const Description& description, std::span<const Samples> components,
                 const PixelView& pixels) {
  std::vector<BandRows> bands;
  bands.reserve(description.bands.size());
  for (const BandSource& band : description.bands) {
    bands.emplace_back(description, band, components[band.component], pixels.rect);
  }
  constexpr std::array stores{store_band<std::uint8_t>, store_band<std::uint16_t>,
                              store_band<std::uint32_t>};
  const std::int64_t sample_bytes = traits(description.header.info.type).bytes;
  const auto store = stores.at(sample_bytes / 2);
  std::vector<const std::int32_t*> rows(bands.size());
  for (std::int64_t y = 0; y < pixels.rect.height; ++y) {
    std::ranges::transform(bands, rows.begin(), [=](BandRows& band) { return band.fetch(y); });
    if (description.is_ycc) {
      ycc_to_rgb(description.bands.front().precision, bands, rows);
    }
    for (std::size_t band = 0; band < bands.size(); ++band) {
      const std::span<std::int32_t> scratch = bands[band].scratch();
      const double gain = description.bands[band].gain;
      store({gain == 1 ? rows[band] : stretched(rows[band], gain, scratch), scratch.size()},
            pixels.row(y) + band * sample_bytes, pixels.pixel_bytes);
    }
  }
}

}  // namespace millrace::formats::jpeg2000
