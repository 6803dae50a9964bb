#include "formats/tiff/interpretation.hpp"

#include <lcms2.h>
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>

#include "core/error.hpp"
#include "formats/adapters.hpp"
#include "formats/tiff/rows.hpp"

namespace millrace::formats::tiff {
namespace {

using Triple = std::array<float, 3>;
using LabTransform = std::shared_ptr<void>;

/// Makes a transform from Lab to sRGB. It has no cache, so threads can share it.
LabTransform make_lab_transform() {
  using Profile = std::unique_ptr<void, decltype(&cmsCloseProfile)>;
  const Profile lab(cmsCreateLab4Profile(nullptr), cmsCloseProfile);
  const Profile srgb(cmsCreate_sRGBProfile(), cmsCloseProfile);
  void* transform = cmsCreateTransform(lab.get(), TYPE_Lab_FLT, srgb.get(), TYPE_RGB_FLT,
                                       INTENT_RELATIVE_COLORIMETRIC, cmsFLAGS_NOCACHE);
  if (transform == nullptr) {
    throw std::bad_alloc();
  }
  return {transform, cmsDeleteTransform};
}

/// Loads a pixel as lightness from 0 to 100, and a and b in CIE units.
template <typename Sample>
Triple load_lab(const std::byte* pixel, int colours, bool has_signed_chroma) {
  Triple lab{};
  for (int band = 0; band < colours; ++band) {
    const auto sample = load<Sample>(pixel, band);
    if constexpr (std::is_floating_point_v<Sample>) {
      lab[band] = sample;
    } else {
      // One unit of an 8-bit sample is 256 in a 16-bit sample. ICCLab's white is 255 whole units.
      constexpr float unit = sizeof(Sample) == 1 ? 1 : 256;
      const float white = has_signed_chroma ? 256 * unit - 1 : 255 * unit;
      const float chroma = has_signed_chroma
                               ? static_cast<float>(static_cast<std::make_signed_t<Sample>>(sample))
                               : static_cast<float>(sample) - 128 * unit;
      lab[band] = band == 0 ? static_cast<float>(sample) * 100 / white : chroma / unit;
    }
  }
  return lab;
}

template <typename Sample>
PixelFunction lab_conversion(const ImageInfo& info, const PixelFormat& format) {
  return [transform = make_lab_transform(), samples = info.bands, bands = format.info.bands,
          white = static_cast<float>(info.white), is_signed = format.has_signed_chroma](
             const std::byte* from, std::byte* to, std::int64_t count) {
    const int colours = bands < 3 ? 1 : 3;
    const std::int64_t pixel_bytes = bands * std::int64_t{sizeof(Sample)};
    const std::int64_t bytes = count * samples * std::int64_t{sizeof(Sample)};
    std::memcpy(to, from, bytes);
    for (std::int64_t start = 0; start < bytes; start += pixel_bytes) {
      const Triple lab = load_lab<Sample>(from + start, colours, is_signed);
      Triple rgb{};
      cmsDoTransform(transform.get(), lab.data(), rgb.data(), 1);
      for (int band = 0; band < colours; ++band) {
        const float value = std::is_floating_point_v<Sample>
                                ? rgb[band]
                                : std::rint(std::clamp(rgb[band], 0.0F, 1.0F) * white);
        store(to + start, band, static_cast<Sample>(value));
      }
    }
  };
}

/// Converts CIE Lab, whose white is D50, to sRGB of the same sample type. Lightness alone gives
/// grey, and further bands stay as they are.
std::unique_ptr<BlockSource> with_lab_as_srgb(std::unique_ptr<BlockSource> stored,
                                              const PixelFormat& format) {
  ImageInfo info = stored->header().info;
  info.icc_profile = {};
  info.metadata.forget_statistics();
  auto* conversion = &lab_conversion<float>;
  if (!traits(info.type).is_float) {
    conversion = info.type == SampleType::uint8 ? lab_conversion<std::uint8_t>
                                                : lab_conversion<std::uint16_t>;
  }
  return converted(std::move(stored), info, conversion(info, format));
}

using ByteTable = std::array<std::uint8_t, 256>;

/// A table that stretches values of `bits` bits to the range 0 to 255. Larger values become 255.
ByteTable stretch_table(int bits) {
  const int highest = (1 << bits) - 1;
  ByteTable table{};
  for (int value = 0; value < std::ssize(table); ++value) {
    table[value] =
        static_cast<std::uint8_t>((std::min(value, highest) * 255 + highest / 2) / highest);
  }
  return table;
}

/// The sum of a min-is-white value and its min-is-black equivalent. For signed integers, inversion
/// mirrors their range.
double inversion_sum(const ImageInfo& info) {
  const SampleTraits& sample = traits(info.type);
  return sample.lowest < 0 && !sample.is_float ? -1 : info.white;
}

/// Maps the first of every `bands` samples with `first`, and the others with `other`.
template <typename Sample, typename First, typename Other>
PixelFunction map_samples(const ImageInfo& info, int bands, First first, Other other) {
  return [=, all_bands = info.bands](const std::byte* from, std::byte* to, std::int64_t count) {
    const std::int64_t samples = count * all_bands;
    const int stride = bands;
    for (std::int64_t start = 0; start < samples; start += stride) {
      store<Sample>(to, start, first(load<Sample>(from, start)));
      for (int band = 1; band < stride; ++band) {
        store<Sample>(to, start + band, other(load<Sample>(from, start + band)));
      }
    }
  };
}

std::unique_ptr<BlockSource> with_bytes_mapped(std::unique_ptr<BlockSource> stored,
                                               const PixelFormat& format) {
  const ByteTable others = stretch_table(format.bits);
  ByteTable first = others;
  if (format.model == ColourModel::min_is_white) {
    std::ranges::transform(others, first.begin(), [](std::uint8_t value) { return 255 - value; });
  }
  ImageInfo info = stored->header().info;
  if (info.nodata) {
    const bool can_occur = can_hold(info.type, *info.nodata) && *info.nodata < 1 << format.bits;
    info.nodata =
        can_occur ? std::optional<double>(first[static_cast<int>(*info.nodata)]) : std::nullopt;
  }
  info.metadata.forget_statistics();
  return converted(std::move(stored), info,
                   map_samples<std::uint8_t>(
                       info, format.info.bands, [=](std::uint8_t value) { return first[value]; },
                       [=](std::uint8_t value) { return others[value]; }));
}

/// Inverts floats. Nodata samples keep their value, so that they still equal the nodata tag
/// exactly.
template <typename Float>
PixelFunction float_inversion(const ImageInfo& info, int bands) {
  const bool has_nodata = info.nodata && can_hold(info.type, *info.nodata);
  const auto nodata = static_cast<Float>(has_nodata ? *info.nodata : NAN);
  return map_samples<Float>(
      info, bands, [=](Float value) { return value == nodata ? value : 1 - value; },
      std::identity());
}

std::unique_ptr<BlockSource> with_words_inverted(std::unique_ptr<BlockSource> stored, int bands) {
  ImageInfo info = stored->header().info;
  PixelFunction function;
  if (info.type == SampleType::float32) {
    function = float_inversion<float>(info, bands);
  } else if (info.type == SampleType::float64) {
    function = float_inversion<double>(info, bands);
  } else {
    const double sum = inversion_sum(info);
    with_word(traits(info.type).bytes, [&]<typename Word>(Word) {
      const auto top = static_cast<Word>(static_cast<std::int64_t>(sum));
      function = map_samples<Word>(
          info, bands, [=](Word value) { return static_cast<Word>(top - value); }, std::identity());
    });
    if (info.nodata) {
      info.nodata = sum - *info.nodata;
    }
  }
  info.metadata.forget_statistics();
  return converted(std::move(stored), info, std::move(function));
}

/// libtiff expects its tables to follow their header.
struct YcbcrTables {
  TIFFYCbCrToRGB header;
  std::array<std::int32_t, 256 + 5 * 256 + 2> room;
};

std::unique_ptr<BlockSource> with_ycbcr_as_rgb(std::unique_ptr<BlockSource> stored,
                                               PixelFormat format) {
  const auto tables = std::make_shared<YcbcrTables>();
  TIFFYCbCrToRGBInit(&tables->header, format.luma_weights.data(), format.ycbcr_ranges.data());
  const ImageInfo info = stored->header().info;
  const auto function = [tables, all_bands = info.bands, bands = format.info.bands](
                            const std::byte* from, std::byte* to, std::int64_t count) {
    std::memcpy(to, from, count * all_bands);
    for (std::int64_t start = 0; start < count * all_bands; start += bands) {
      const auto [luma, blueness, redness] = load<std::array<std::uint8_t, 3>>(from + start, 0);
      std::array<std::uint32_t, 3> rgb{};
      auto& [red, green, blue] = rgb;
      TIFFYCbCrtoRGB(&tables->header, luma, blueness, redness, &red, &green, &blue);
      std::ranges::transform(rgb, to + start,
                             [](std::uint32_t value) { return static_cast<std::byte>(value); });
    }
  };
  return converted(std::move(stored), info, function);
}

template <typename Index>
PixelFunction palette_lookup(const PixelFormat& format) {
  // The table covers every value of the type, since the nodata value that fills a missing tile may
  // lie past the palette.
  std::vector<std::array<std::uint8_t, 3>> colours(1U << (8 * sizeof(Index)));
  for (std::size_t index = 0; index < format.palette.size(); ++index) {
    std::ranges::transform(format.palette[index], colours[index].begin(),
                           [](std::uint16_t value) { return value >> 8; });
  }
  const int dropped_bits = std::max(format.bits - 8, 0);
  return [colours = std::move(colours), dropped_bits, bands = format.info.bands,
          stretched = stretch_table(format.bits - dropped_bits)](
             const std::byte* from, std::byte* to, std::int64_t count) {
    for (std::int64_t start = 0; start < count * bands; start += bands) {
      store(to, 0, colours[load<Index>(from, start)]);
      to += 3;
      for (int band = 1; band < bands; ++band) {
        const int value = std::min(load<Index>(from, start + band) >> dropped_bits, 255);
        *to++ = std::byte{stretched[value]};
      }
    }
  };
}

/// The stored nodata value of 64-bit ids, if they have one that is a whole number.
std::optional<std::int64_t> wide_nodata(const ImageInfo& stored) {
  const bool is_whole = stored.nodata && std::abs(*stored.nodata) < 0x1p63 &&
                        *stored.nodata == std::floor(*stored.nodata);
  return is_whole ? std::optional(static_cast<std::int64_t>(*stored.nodata)) : std::nullopt;
}

}  // namespace

std::vector<double> absent_values(const PixelFormat& format, const ImageInfo& stored) {
  if (format.model == ColourModel::wide_ids) {
    std::vector<double> bits(stored.bands, std::bit_cast<double>(wide_nodata(stored).value_or(0)));
    return bits;
  }
  const bool has_nodata = stored.nodata && can_hold(stored.type, *stored.nodata);
  std::vector<double> values(stored.bands, has_nodata ? *stored.nodata : 0);
  for (int band = 0; band < stored.bands && !has_nodata; band += format.info.bands) {
    if (format.model == ColourModel::min_is_white) {
      values[band] = inversion_sum(stored);
    } else if (format.model == ColourModel::ycbcr) {
      values[band + 1] = 128;
      values[band + 2] = 128;
    }
  }
  return values;
}

void keep_stored_values(PixelFormat& format, ImageInfo& info) {
  const bool is_inverted = format.model == ColourModel::min_is_white;
  const bool has_few_bits =
      format.bits < 8 && info.type == SampleType::uint8 && format.model != ColourModel::palette;
  format.stretches_few_bits = false;
  if (has_few_bits) {
    info.white = (1 << format.bits) - 1;
  }
  if (is_inverted) {
    format.model = ColourModel::plain;
    info.metadata.is_min_white = true;
  }
  if (has_few_bits || is_inverted) {
    info.revision = Revision::second;
  }
}

std::unique_ptr<BlockSource> interpreted(std::unique_ptr<BlockSource> stored,
                                         const PixelFormat& format) {
  const bool is_inverted = format.model == ColourModel::min_is_white;
  if (format.model == ColourModel::palette) {
    return stored;
  }
  if (format.model == ColourModel::ycbcr) {
    return with_ycbcr_as_rgb(std::move(stored), format);
  }
  if (format.model == ColourModel::lab) {
    return with_lab_as_srgb(std::move(stored), format);
  }
  const bool is_stretched = format.bits < 8 && format.stretches_few_bits;
  if (format.info.type == SampleType::uint8 && (is_inverted || is_stretched)) {
    return with_bytes_mapped(std::move(stored), format);
  }
  return is_inverted ? with_words_inverted(std::move(stored), format.info.bands)
                     : std::move(stored);
}

std::unique_ptr<BlockSource> with_palette_expanded(std::unique_ptr<BlockSource> stored,
                                                   const PixelFormat& format) {
  ImageInfo info = stored->header().info;
  info.bands += 2;
  info.type = SampleType::uint8;
  info.white = default_white(info.type);
  info.colour = Colour::rgb;
  info.kind = ImageKind::picture;
  if (info.alpha) {
    info.alpha->band += 2;
  }
  info.nodata.reset();
  info.metadata.bands.clear();
  info.metadata.palette.clear();
  return converted(std::move(stored), info,
                   format.bits > 8 ? palette_lookup<std::uint16_t>(format)
                                   : palette_lookup<std::uint8_t>(format));
}

std::unique_ptr<BlockSource> with_ids_narrowed(std::unique_ptr<BlockSource> stored,
                                               std::string file_name) {
  ImageInfo info = stored->header().info;
  const std::optional<std::int64_t> nodata = wide_nodata(info);
  const bool moves_nodata = nodata && !std::in_range<std::uint32_t>(*nodata);
  info.type = SampleType::uint32;
  info.white = default_white(info.type);
  info.nodata = moves_nodata ? std::optional<double>(UINT32_MAX) : info.nodata;
  const auto function = [=, name = std::move(file_name), bands = info.bands](
                            const std::byte* from, std::byte* to, std::int64_t count) {
    const std::int64_t highest = moves_nodata ? UINT32_MAX - 1 : UINT32_MAX;
    for (std::int64_t index = 0; index < count * bands; ++index) {
      const auto id = load<std::int64_t>(from, index);
      const bool is_moved = moves_nodata && id == nodata;
      if (!is_moved && (id < 0 || id > highest)) {
        fail(ErrorKind::file, "{}: it holds the id {}, but labels go from 0 to {}", name, id,
             highest);
      }
      store(to, index, is_moved ? UINT32_MAX : static_cast<std::uint32_t>(id));
    }
  };
  return converted(std::move(stored), info, function);
}

std::unique_ptr<BlockSource> as_mask(std::unique_ptr<BlockSource> stored, int bands,
                                     std::uint64_t missing) {
  const ImageInfo& info = stored->header().info;
  const ImageInfo mask{.size = info.size};
  PixelFunction function;
  with_word(traits(info.type).bytes, [&]<typename Word>(Word) {
    function = [=, stride = info.bands](const std::byte* from, std::byte* to, std::int64_t count) {
      for (std::int64_t pixel = 0; pixel < count; ++pixel) {
        bool is_valid = false;
        for (int band = 0; band < bands; ++band) {
          is_valid = is_valid || load<Word>(from, pixel * stride + band) != missing;
        }
        to[pixel] = is_valid ? std::byte{255} : std::byte{0};
      }
    };
  });
  return converted(std::move(stored), mask, std::move(function));
}

}  // namespace millrace::formats::tiff
