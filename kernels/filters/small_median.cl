#include "median.cl"
#include "strips.cl"

// The types and functions that the networks from stages/filters/median.cpp use. A network sorts
// keys, which are never NaN: the samples themselves or, for integers of up to 16 bits, a narrower
// type.

typedef vreal real_key;

#if LANES == 1
#define SHORT_KEY REAL
#define lesser_key fmin
#define greater_key fmax
#else
#define SHORT_KEY short
#define lesser_key(a, b) ((a) < (b) ? (a) : (b))
#define greater_key(a, b) ((a) > (b) ? (a) : (b))
#endif

typedef VECTOR(SHORT_KEY) short_key;

// Unrolled, the sorted rows stay in a GPU's registers. A CPU would only take longer to compile it.
#if LANES == 1
#define FOR_ROWS(rows) _Pragma("unroll") for (int row = 0; row < (rows); row++)
#else
#define FOR_ROWS(rows) _Pragma("unroll 1") for (int row = 0; row < (rows); row++)
#endif

// All the samples that a strip reads.
typedef struct {
  __global const real* corner;
  int pitch;
  int side;
  int rows;
  int key_zero;  // The sample whose short key is 0.
} Patch;

INLINE Patch patch_of(Strip strip, Window in, int radius, int key_zero) {
  const Patch patch = {sample_at(in, strip.x - radius, strip.top - radius, strip.band), in.pitch,
                       2 * radius + 1, 2 * radius + strip.rows, key_zero};
  return patch;
}

// A network also computes the rows that a short strip lacks. Those repeat the strip's last row.
INLINE real_key real_key_at(Patch patch, int column, int row) {
  const int held_row = row < patch.side ? row : min(row, patch.rows - 1);
  return load_lanes(patch.corner + held_row * patch.pitch + column);
}

INLINE vreal sample_of_real_key(Patch patch, real_key key) {
  return without_negative_zero(key);
}

INLINE short_key short_key_at(Patch patch, int column, int row) {
#if LANES == 1
  return real_key_at(patch, column, row);
#else
  return CONVERT(short, CONVERT(int, real_key_at(patch, column, row)) - patch.key_zero);
#endif
}

INLINE vreal sample_of_short_key(Patch patch, short_key key) {
  return CONVERT(REAL, key) + (LANES == 1 ? 0 : patch.key_zero);
}

// Whether any lane's patch has nodata. A patch with both infinities counts too, which only costs
// time.
INLINE int has_nodata(Patch patch) {
  vreal sum = 0;
  for (int row = 0; row < patch.rows; row++) {
    vreal row_sum = 0;
#pragma unroll 16
    for (int column = 0; column < patch.side; column++) {
      row_sum += load_lanes(patch.corner + row * patch.pitch + column);
    }
    sum += row_sum;
  }
  return any_lane(is_missing(sum));
}

INLINE void medians_of_valid(Patch patch, int takes_lower, vreal* out) {
  for (int row = 0; row + patch.side <= patch.rows; row++) {
    out[row] =
        median_of_valid(patch.corner + row * patch.pitch, patch.pitch, patch.side, takes_lower);
  }
}
