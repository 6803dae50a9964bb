#include "formats/tiff/rows.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

namespace millrace::formats::tiff {
namespace {

/// Sixteen bytes of words, in a vector register.
template <typename Word>
struct Lanes {
  using Vector [[gnu::vector_size(16)]] = Word;
  static constexpr int count = 16 / sizeof(Word);

  /// Moves every lane up by `Shift`, or down if that is negative. Zeros come in.
  template <int Shift>
  static Vector shifted(Vector lanes) {
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
      if constexpr (Shift > 0) {
        return __builtin_shufflevector(Vector{}, lanes, (count + Lane - Shift)...);
      } else {
        return __builtin_shufflevector(lanes, Vector{}, (Lane - Shift)...);
      }
    }(std::make_integer_sequence<int, count>{});
  }

  /// Adds to each lane all those that are a multiple of `Stride` below it.
  template <int Stride>
  static Vector running_sums(Vector lanes) {
    if constexpr (Stride < count) {
      return running_sums<2 * Stride>(lanes + shifted<Stride>(lanes));
    } else {
      return lanes;
    }
  }
};

/// Undoes horizontal differencing for the whole vectors of a row, and returns the number of words
/// done. A vector may end inside a pixel, so its last `Bands` words carry over to the next vector.
template <typename Word, int Bands>
std::int64_t accumulate_vectors(std::byte* row, std::int64_t words) {
  using Row = Lanes<Word>;
  if constexpr (Bands > Row::count) {
    return 0;
  } else {
    const std::int64_t vectors = words / Row::count;
    typename Row::Vector sums{};
    for (std::int64_t index = 0; index < vectors; ++index) {
      const auto carried = Row::template shifted<Bands - Row::count>(sums);
      sums = Row::template running_sums<Bands>(load<typename Row::Vector>(row, index) + carried);
      store(row, index, sums);
    }
    return vectors * Row::count;
  }
}

template <typename Word>
void accumulate(std::byte* row, std::int64_t words, int bands) {
  std::int64_t done = 0;
  if (bands == 1) {
    done = accumulate_vectors<Word, 1>(row, words);
  } else if (bands == 2) {
    done = accumulate_vectors<Word, 2>(row, words);
  } else if (bands == 3) {
    done = accumulate_vectors<Word, 3>(row, words);
  } else if (bands == 4) {
    done = accumulate_vectors<Word, 4>(row, words);
  }
  for (std::int64_t index = std::max<std::int64_t>(done, bands); index < words; ++index) {
    store(row, index, static_cast<Word>(load<Word>(row, index) + load<Word>(row, index - bands)));
  }
}

template <typename Word>
void differentiate(const std::byte* from, std::byte* to, std::int64_t words, int bands) {
  std::memcpy(to, from, bands * sizeof(Word));
  for (std::int64_t index = bands; index < words; ++index) {
    store(to, index, static_cast<Word>(load<Word>(from, index) - load<Word>(from, index - bands)));
  }
}

/// The floating-point predictor shuffles a row into one run for each byte of a word, the highest
/// byte first. This returns the run that holds `byte`.
template <typename Word>
constexpr std::size_t run_of(std::size_t byte) {
  return std::endian::native == std::endian::big ? byte : sizeof(Word) - 1 - byte;
}

template <typename Word>
void shuffle_bytes(const std::byte* row, std::byte* __restrict runs, std::int64_t words) {
  for (std::int64_t index = 0; index < words; ++index) {
    for (std::size_t byte = 0; byte < sizeof(Word); ++byte) {
      runs[run_of<Word>(byte) * words + index] = row[index * sizeof(Word) + byte];
    }
  }
}

template <typename Word>
void unshuffle_bytes(const std::byte* runs, std::byte* __restrict row, std::int64_t words) {
  for (std::int64_t index = 0; index < words; ++index) {
    for (std::size_t byte = 0; byte < sizeof(Word); ++byte) {
      row[index * sizeof(Word) + byte] = runs[run_of<Word>(byte) * words + index];
    }
  }
}

/// Fills the first `bands` samples of each pixel of a row with successive results of `next`.
template <typename Next>
void spread_samples(const PixelView& to, std::int64_t row, int bands, Next next) {
  // These are local copies, because the compiler must assume that a store through std::byte changes
  // anything that it reads by reference.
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

/// Reads samples of any number of bits, packed from the highest bit of each byte.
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

/// Reads samples of two or three whole bytes, in the host's byte order.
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

/// Unpacks a row of subsampled YCbCr. Each stored unit holds the lumas of a patch of pixels, row by
/// row, and then the patch's two chromas.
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

void RowCoder::encode(const std::byte* pixels, std::byte* stored) {
  with_word(format_.sample_bytes, [&]<typename Word>(Word) {
    if (format_.predictor == Predictor::floating_point) {
      shuffle_bytes<Word>(pixels, scratch_.data(), format_.samples());
      differentiate<std::uint8_t>(scratch_.data(), stored, format_.bytes(), format_.bands);
    } else if (format_.predictor == Predictor::horizontal) {
      differentiate<Word>(pixels, stored, format_.samples(), format_.bands);
    } else {
      std::memcpy(stored, pixels, format_.bytes());
    }
  });
}

void RowCoder::decode(std::byte* row) {
  const auto decode_words = [&]<typename Word>(Word) {
    if (format_.predictor == Predictor::floating_point) {
      std::memcpy(scratch_.data(), row, scratch_.size());
      accumulate<std::uint8_t>(scratch_.data(), format_.bytes(), format_.bands);
      unshuffle_bytes<Word>(scratch_.data(), row, format_.samples());
      return;
    }
    if (format_.swapped) {
      swap_bytes({row, format_.samples() * sizeof(Word)}, sizeof(Word));
    }
    if constexpr (std::is_integral_v<Word>) {
      if (format_.predictor == Predictor::horizontal) {
        accumulate<Word>(row, format_.samples(), format_.bands);
      }
    }
  };
  if (format_.sample_bytes == 3) {
    decode_words(std::array<std::byte, 3>{});
  } else {
    with_word(format_.sample_bytes, decode_words);
  }
}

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
