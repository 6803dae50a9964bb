// An output's reduced levels.

// The samples of columns 2x and 2x + 1, for each lane's x.
INLINE void load_pairs(Window window, int x, int y, int band, vreal* even, vreal* odd) {
  __global const real* first = sample_at(window, 2 * x, y, band);
#if LANES == 1
  *even = first[0];
  *odd = first[1];
#else
  // A row is padded for one vector. Where the second would pass its end, no lane needs it.
  const int step = min(LANES, window.pitch - LANES - (2 * x - window.left));
  const vreal left = load_lanes(first);
  const vreal right = load_lanes(first + step);
  *even = (vreal)(left.even, right.even);
  *odd = (vreal)(left.odd, right.odd);
#endif
}

// How the level above was stored, so that each level is the mean of what a reader finds there.
typedef struct {
  int is_whole;
  int is_float32;
  real lowest;
  real highest;
  real missing;      // NaN if a reader knows nodata for what it is.
  int has_reserved;  // A valid result that rounds to `reserved` is stored as `below` or `above`.
  real reserved;
  real below;
  real above;
} Stored;

INLINE vreal as_stored(vreal value, Stored stored) {
  vreal rounded = value;
  real reserved = stored.reserved;
  if (stored.is_whole) {
    const vreal inside = lesser(greater(value, (vreal)stored.lowest), (vreal)stored.highest);
    rounded = stored.highest <= 65535 ? nearest_whole(inside) : rint(inside);
  } else if (stored.is_float32) {
    rounded = CONVERT(REAL, CONVERT(float, value));
    reserved = (float)reserved;
  }
  if (stored.has_reserved) {
    const vreal beside = value < reserved ? (vreal)stored.below : (vreal)stored.above;
    rounded = rounded == reserved ? beside : rounded;
  }
  return is_missing(value) ? (vreal)stored.missing : rounded;
}

INLINE void load_square(Window window, Place place, int band, Stored stored, vreal* square) {
  load_pairs(window, place.x, 2 * place.y, band, &square[0], &square[1]);
  load_pairs(window, place.x, 2 * place.y + 1, band, &square[2], &square[3]);
#pragma unroll
  for (int corner = 0; corner < 4; corner++) {
    square[corner] = as_stored(square[corner], stored);
  }
}

// The mean of the valid samples of each 2x2 square, with colour weighted by alpha. Where all of a
// square is clear, its colour is the plain mean.
INLINE void halve_by_mean(Place place, Window in, int bands, int alpha_band, int is_whole,
                          int is_float32, real lowest, real highest, real missing, int has_reserved,
                          real reserved, real below, real above, vreal* out) {
  const Stored stored = {is_whole,     is_float32, lowest, highest, missing,
                         has_reserved, reserved,   below,  above};
  vreal alpha[4];
  if (alpha_band >= 0) {
    load_square(in, place, alpha_band, stored, alpha);
  }
  FOR_BANDS(bands) {
    const int is_weighted = alpha_band >= 0 && band != alpha_band;
    vreal square[4];
    load_square(in, place, band, stored, square);
    vreal sum = 0;
    vreal count = 0;
    vreal weighted_sum = 0;
    vreal weights = 0;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
      // Quarters, so that four of the largest floats do not add up to infinity.
      const vreal quarter = square[corner] * (real)0.25f;
      sum += is_missing(quarter) ? (vreal)0 : quarter;
      count += is_missing(quarter) ? (vreal)0 : (vreal)0.25f;
      if (is_weighted) {
        const vreal weighted = quarter * alpha[corner];
        weighted_sum += is_missing(weighted) ? (vreal)0 : weighted;
        weights += is_missing(weighted) ? (vreal)0 : alpha[corner] * (real)0.25f;
      }
    }
    // A GPU's division may be off in its last bit, which would move the ties of four samples.
    const vreal mean = count == 1 ? sum : (count == (real)0.5f ? 2 * sum : sum / count);
    const vreal valid_mean = count > 0 ? mean : NODATA;
    out[band] = weights > 0 ? weighted_sum / weights : valid_mean;
  }
}

// The top left sample of each 2x2 square.
INLINE void halve_by_nearest(Place place, Window in, int bands, vreal* out) {
  FOR_BANDS(bands) {
    vreal unused;
    load_pairs(in, place.x, 2 * place.y, band, &out[band], &unused);
  }
}
