#include "formats/tiff/unpacking.hpp"

#include <bit>
#include <cmath>

#include "formats/tiff/words.hpp"

namespace millrace::formats::tiff {
namespace {

/// Writes what `next` gives to the first `bands` samples of each pixel of a row.
template <typename Next>
void spread_samples(const PixelView& to, std::int64_t row, int bands, Next next) {
  // Copies, because a store through std::byte might change anything that is read by reference.
  const std::int64_t pixel_bytes = to.pixel_bytes;
  std::byte* pixel = to.row(row);
  const std::byte* end = pixel + to.row_bytes();
  if (bands == 1) {
    for (; pixel != end; pixel += pixel_bytes) {
      store(pixel, 0, next());
    }
    return;
  }
  for (; pixel != end; pixel += pixel_bytes) {
    for (int band = 0; band < bands; ++band) {
      store(pixel, band, next());
    }
  }
}

/// Gives samples of any number of bits, packed from each byte's highest.
class PackedBits {
 public:
  PackedBits(const std::byte* row, int bits) : next_(row), bits_(bits) {}

  std::uint32_t operator()() {
    for (; held_bits_ < bits_; held_bits_ += 8) {
      held_ = held_ << 8 | std::to_integer<std::uint64_t>(*next_++);
    }
    held_bits_ -= bits_;
    return static_cast<std::uint32_t>(held_ >> held_bits_) & ((1U << bits_) - 1);
  }

 private:
  const std::byte* next_;
  int bits_;
  std::uint64_t held_ = 0;
  int held_bits_ = 0;
};

/// Gives samples of two or three whole bytes, which have a byte order.
template <int Bytes>
class ShortWords {
 public:
  explicit ShortWords(const std::byte* row) : next_(row) {}

  std::uint32_t operator()() {
    std::uint32_t word = 0;
    std::memcpy(&word, next_, Bytes);
    next_ += Bytes;
    return std::endian::native == std::endian::big ? word >> (32 - 8 * Bytes) : word;
  }

 private:
  const std::byte* next_;
};

template <int ExponentBits, int FractionBits>
float widen_float(std::uint32_t word) {
  constexpr std::uint32_t top_exponent = (1U << ExponentBits) - 1;
  constexpr int bias = top_exponent / 2;
  const std::uint32_t fraction = word & ((1U << FractionBits) - 1);
  const std::uint32_t exponent = word >> FractionBits & top_exponent;
  const std::uint32_t wide_exponent = exponent == top_exponent ? 255 : exponent + 127 - bias;
  const float magnitude =
      exponent == 0 ? std::ldexp(static_cast<float>(fraction), 1 - bias - FractionBits)
                    : std::bit_cast<float>(wide_exponent << 23 | fraction << (23 - FractionBits));
  return word >> (ExponentBits + FractionBits) != 0 ? -magnitude : magnitude;
}

template <typename Word, typename Words>
auto widened_integers(Words words, const SamplePacking& packing) {
  const std::uint32_t sign = traits(packing.type).lowest < 0 ? 1U << (packing.bits - 1) : 0;
  return [=]() mutable { return static_cast<Word>((words() ^ sign) - sign); };
}

void unpack_row(const SamplePacking& packing, const std::byte* stored, const PixelView& to,
                std::int64_t row) {
  const auto spread = [&](auto next) { spread_samples(to, row, packing.bands, next); };
  const SampleTraits& sample = traits(packing.type);
  if (packing.is_native()) {
    with_word(sample.bytes, [&]<typename Word>(Word) {
      spread([stored, index = std::int64_t{0}]() mutable { return load<Word>(stored, index++); });
    });
  } else if (sample.is_float && packing.bits == 16) {
    spread([words = ShortWords<2>(stored)]() mutable { return widen_float<5, 10>(words()); });
  } else if (sample.is_float) {
    spread([words = ShortWords<3>(stored)]() mutable { return widen_float<7, 16>(words()); });
  } else if (packing.bits == 24) {
    spread(widened_integers<std::uint32_t>(ShortWords<3>(stored), packing));
  } else {
    with_word(sample.bytes, [&]<typename Word>(Word) {
      spread(widened_integers<Word>(PackedBits(stored, packing.bits), packing));
    });
  }
}

/// A unit is the lumas of a patch of pixels, row by row, and then its two chromas.
void unpack_subsampled_row(Size patch, const std::byte* unit, const PixelView& to,
                           std::int64_t row) {
  const std::int64_t first_luma = row % patch.height * patch.width;
  std::byte* pixel = to.row(row);
  for (std::int64_t x = 0; x < to.rect.width; x += patch.width, unit += patch.area() + 2) {
    for (std::int64_t column = 0; column < std::min(patch.width, to.rect.width - x); ++column) {
      pixel[0] = unit[first_luma + column];
      pixel[1] = unit[patch.area()];
      pixel[2] = unit[patch.area() + 1];
      pixel += to.pixel_bytes;
    }
  }
}

}  // namespace

std::int64_t SamplePacking::row_bytes(std::int64_t width_px) const {
  return is_subsampled() ? divide_up(width_px, subsampling.width) * (subsampling.area() + 2)
                         : divide_up(width_px * bands * bits, 8);
}

void unpack(const SamplePacking& packing, const std::byte* stored, std::int64_t pitch_bytes,
            const PixelView& to) {
  for (std::int64_t row = 0; row < to.rect.height; ++row) {
    const std::byte* from = stored + row / packing.subsampling.height * pitch_bytes;
    if (packing.is_subsampled()) {
      unpack_subsampled_row(packing.subsampling, from, to, row);
    } else {
      unpack_row(packing, from, to, row);
    }
  }
}

void fill_band(SampleType type, double value, const PixelView& to) {
  const auto fill = [&](auto sample) {
    for (std::int64_t row = 0; row < to.rect.height; ++row) {
      spread_samples(to, row, 1, [sample] { return sample; });
    }
  };
  if (type == SampleType::float64) {
    fill(value);
  } else if (type == SampleType::float32) {
    fill(static_cast<float>(value));
  } else {
    with_word(traits(type).bytes, [&]<typename Word>(Word) {
      fill(static_cast<Word>(static_cast<std::int64_t>(value)));
    });
  }
}

}  // namespace millrace::formats::tiff
