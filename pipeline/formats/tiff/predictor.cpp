#include "formats/tiff/predictor.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "formats/tiff/words.hpp"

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

/// Accumulates as many whole vectors as the row has, and returns the number of words done. A
/// vector may end inside a pixel: its last `Bands` words carry over to the next one's first.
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

/// The floating-point predictor stores a plane for each byte of a word, the highest byte first.
template <typename Word>
constexpr std::size_t plane_of(std::size_t byte) {
  return std::endian::native == std::endian::big ? byte : sizeof(Word) - 1 - byte;
}

template <typename Word>
void split_planes(const std::byte* row, std::byte* __restrict planes, std::int64_t words) {
  for (std::int64_t index = 0; index < words; ++index) {
    for (std::size_t byte = 0; byte < sizeof(Word); ++byte) {
      planes[plane_of<Word>(byte) * words + index] = row[index * sizeof(Word) + byte];
    }
  }
}

template <typename Word>
void join_planes(const std::byte* planes, std::byte* __restrict row, std::int64_t words) {
  for (std::int64_t index = 0; index < words; ++index) {
    for (std::size_t byte = 0; byte < sizeof(Word); ++byte) {
      row[index * sizeof(Word) + byte] = planes[plane_of<Word>(byte) * words + index];
    }
  }
}

template <typename Word>
void swap_bytes(std::byte* row, std::int64_t words) {
  for (std::int64_t index = 0; index < words; ++index) {
    std::reverse(row + index * sizeof(Word), row + (index + 1) * sizeof(Word));
  }
}

}  // namespace

void RowCoder::encode(const std::byte* pixels, std::byte* stored) {
  with_word(format_.sample_bytes, [&]<typename Word>(Word) {
    if (format_.predictor == Predictor::floating_point) {
      split_planes<Word>(pixels, scratch_.data(), format_.samples());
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
      join_planes<Word>(scratch_.data(), row, format_.samples());
      return;
    }
    if (format_.swapped) {
      swap_bytes<Word>(row, format_.samples());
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

}  // namespace millrace::formats::tiff
