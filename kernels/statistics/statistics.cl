// Routines that count samples: see stages/statistics. Each skips nodata and infinities.
#include "typed_windows.cl"

enum { KEYS_OF_FLOATS, KEYS_OF_UNSIGNED, KEYS_OF_SIGNED };

#define is_counted(value) ((value) - (value) == 0)

// Maps a value to an unsigned key of `bits` bits that sorts as the values do: see Keys in
// stages/statistics/reductions.cpp.
INLINE uint key_of(real value, int kind, int bits) {
  if (kind == KEYS_OF_FLOATS) {
    const uint pattern = as_uint(clamp((float)value, -FLT_MAX, FLT_MAX));
    return pattern >> 31 == 0 ? pattern | 0x80000000 : ~pattern;
  }
  if (kind == KEYS_OF_UNSIGNED) {
    return bits < 32 ? (uint)(int)value : convert_uint_sat(value);
  }
  return (uint)(bits < 32 ? (int)value : convert_int_sat(value)) + (1u << (bits - 1));
}

// Returns the index of a band's counter. A plain sum may compile to a funnel shift, which Oclgrind
// 21.10 lacks.
INLINE int counter_index(int band, int counters, uint counter) {
  return mad24(band, counters, (int)counter);
}

// Counts keys by their first `digit_bits` bits.
INLINE void count_first_digits(Place place, TypedWindow in, int bands, int kind, int bits,
                               int digit_bits, Kit kit) {
  FOR_BANDS(bands) {
    const real value = read_sample(in, sample_index(in, place.x, place.y, band));
    if (is_counted(value)) {
      const uint digit = key_of(value, kind, bits) >> (bits - digit_bits);
      add_to_counter(kit, counter_index(band, 1 << digit_bits, digit), 1);
    }
  }
}

// Each band has `searches` prefixes of `known_bits` bits, which is at most 24. For each, counts the
// keys that start with it by their next bits.
INLINE void count_next_digits(Place place, TypedWindow in, Window prefixes, int bands, int kind,
                              int bits, int digit_bits, int known_bits, int searches, Kit kit) {
  FOR_BANDS(bands) {
    const real value = read_sample(in, sample_index(in, place.x, place.y, band));
    if (is_counted(value)) {
      const uint start = key_of(value, kind, bits) >> (bits - known_bits - digit_bits);
      for (int search = band * searches; search < (band + 1) * searches; search++) {
        if ((int)(start >> digit_bits) == (int)prefixes.samples[search]) {
          add_to_counter(kit, (search << digit_bits) + (start & ((1 << digit_bits) - 1)), 1);
        }
      }
    }
  }
}

// Sums whole numbers, which unlike floats add up alike in any order. A key's first bits choose a
// bucket, within which values are evenly spaced. For the `rest` of the key, a bucket has a count,
// a sum, and the two halves of the sum of squares. The bands' extreme keys come after all buckets.
INLINE void count_moments(Place place, TypedWindow in, int bands, int kind, int bits, int rest_bits,
                          int buckets, Kit kit) {
  const uint rest_mask = (1u << rest_bits) - 1;
  FOR_BANDS(bands) {
    const real value = read_sample(in, sample_index(in, place.x, place.y, band));
    if (is_counted(value)) {
      const uint key = key_of(value, kind, bits);
      const uint rest = key & rest_mask;
      const ulong square = (ulong)rest * rest;
      const int first = 4 * counter_index(band, buckets, key >> rest_bits);
      add_to_counter(kit, first, 1);
      add_to_counter(kit, first + 1, rest);
      add_to_counter(kit, first + 2, (uint)(square >> rest_bits));
      add_to_counter(kit, first + 3, (uint)square & rest_mask);
      raise_counter(kit, 4 * bands * buckets + 2 * band, ~key);
      raise_counter(kit, 4 * bands * buckets + 2 * band + 1, key);
    }
  }
}

// `ranges` has half of each band's least value and half of its span, which cannot overflow.
INLINE void count_in_bins(Place place, TypedWindow in, Window ranges, int bands, int bins,
                          Kit kit) {
  FOR_BANDS(bands) {
    const real value = read_sample(in, sample_index(in, place.x, place.y, band));
    if (is_counted(value)) {
      const real share = (value / 2 - ranges.samples[2 * band]) / ranges.samples[2 * band + 1];
      const real bin = share > 0 ? share * bins : 0;
      add_to_counter(kit, band * bins + (bin < bins ? (int)bin : bins - 1), 1);
    }
  }
}
