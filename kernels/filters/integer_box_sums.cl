// Sums of integers over a square. They are exact, so a sum may run from one pixel to the next
// without making a result depend on where a chunk starts. stages/filters/box_sums.cpp uses these
// functions only where a column's sum fits a float's 24 bits, and a square's sum an int.
#include "runs.cl"
#include "strips.cl"

// Sums of squares may wrap around, which only an unsigned type allows.
typedef VECTOR(uint) vuint;
#define as_vint(value) JOIN(as_, VECTOR(int))(value)
#define as_vuint(value) JOIN(as_, VECTOR(uint))(value)

INLINE vreal column_term(TypedWindow in, sample_distance index, int is_squared) {
  const vreal sample = read_lanes(in, index);
  return is_squared ? sample * sample : sample;
}

INLINE void sum_down_strip(Strip strip, TypedWindow in, int band, int is_squared, int radius,
                           vreal* out) {
  sample_distance trailing = sample_index(in, strip.x, strip.top - radius, band);
  sample_distance leading = trailing;
  vreal sum = 0;
  for (int row = 0; row < 2 * radius; row++, leading += in.pitch) {
    sum += column_term(in, leading, is_squared);
  }
  for (int row = 0; row < strip.rows; row++, leading += in.pitch, trailing += in.pitch) {
    out[row] = sum + column_term(in, leading, is_squared);
    sum = out[row] - column_term(in, trailing, is_squared);
  }
}

// The result's first `bands` bands are sums of samples, and any others are sums of their squares.
INLINE void sum_columns(Strip strip, TypedWindow in, int bands, int radius, vreal* out) {
  if (strip.band < bands) {
    sum_down_strip(strip, in, strip.band, 0, radius, out);
  } else {
    sum_down_strip(strip, in, strip.band - bands, 1, radius, out);
  }
}

// Gives each lane the sum of itself and the lanes before it, so idle lanes affect no others.
INLINE vuint prefix_sums(vuint values) {
#pragma unroll
  for (int step = 1; step < LANES; step *= 2) {
    const LANES_OF(uint) own = {values};
    LANES_OF(uint) earlier;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
      earlier.lane[lane] = lane < step ? 0 : own.lane[max(lane - step, 0)];
    }
    values += earlier.all;
  }
  return values;
}

INLINE uint sum_of_lanes(vuint values) {
  const LANES_OF(uint) lanes = {values};
  uint sum = 0;
#pragma unroll
  for (int lane = 0; lane < LANES; lane++) {
    sum += lanes.lane[lane];
  }
  return sum;
}

#define load_integers(pointer) as_vuint(CONVERT(int, load_lanes(pointer)))

// Sums up to FEW_BANDS bands along a row. The first lane's sum is taken a vector at a time, and
// runs on from there to the other lanes.
INLINE void sum_along_row(Place place, Window columns, int first_band, int bands, int radius,
                          vuint* sums) {
  __global const real* first = sample_at(columns, place.x - radius, place.y, first_band);
  const sample_distance stride = columns.band_stride;
  const sample_distance count = 2 * radius;
  const sample_distance in_whole_vectors = count & -LANES;
  const vint is_left_over = lane_numbers() < (int)(count - in_whole_vectors);
  FOR_BANDS(bands) {
    sums[band] = is_left_over ? load_integers(first + band * stride + in_whole_vectors) : (vuint)0;
  }
  for (sample_distance done = 0; done < in_whole_vectors; done += LANES) {
    FOR_BANDS(bands) {
      sums[band] += load_integers(first + band * stride + done);
    }
  }
  FOR_BANDS(bands) {
    const vuint trailing = load_integers(first + band * stride);
    const vuint leading = load_integers(first + band * stride + count);
    sums[band] = sum_of_lanes(sums[band]) + (prefix_sums(leading - trailing) + trailing);
  }
}

// A sum as `whole` times the number of pixels, plus a remainder. A float holds both exactly.
typedef struct {
  vint whole;
  vint remainder;
} DividedSum;

INLINE DividedSum divide_sum(vint sum, int radius, real per_pixel) {
  const vint whole = CONVERT(int, nearest_whole(CONVERT(REAL, sum) * per_pixel));
  const DividedSum divided = {whole, sum - whole * ((2 * radius + 1) * (2 * radius + 1))};
  return divided;
}

INLINE void mean_of_columns(Place place, Window columns, int bands, int radius, real per_pixel,
                            vreal* out) {
  const int together = bands_in_group(bands);
  FOR_GROUPS_OF_BANDS(bands, together) {
    vuint sums[FEW_BANDS];
    sum_along_row(place, columns, first, together, radius, sums);
    FOR_BANDS(together) {
      const DividedSum mean = divide_sum(as_vint(sums[band]), radius, per_pixel);
      out[first + band] = CONVERT(REAL, mean.whole) + CONVERT(REAL, mean.remainder) * per_pixel;
    }
  }
}

// Gives the moments of runs.cl. Squares are taken about the integer that is nearest to the mean.
INLINE void moments_of_columns(Place place, Window columns, int bands, int radius, real per_pixel,
                               vreal* out) {
  const int together = bands_in_group(bands);
  FOR_GROUPS_OF_BANDS(bands, together) {
    vuint sums[FEW_BANDS];
    vuint squares[FEW_BANDS];
    sum_along_row(place, columns, first, together, radius, sums);
    sum_along_row(place, columns, bands + first, together, radius, squares);
    FOR_BANDS(together) {
      const DividedSum mean = divide_sum(as_vint(sums[band]), radius, per_pixel);
      squares[band] -= as_vuint(mean.whole) * (sums[band] + as_vuint(mean.remainder));
      const PivotSums centred = {CONVERT(REAL, mean.whole), (vreal)0, CONVERT(REAL, mean.remainder),
                                 CONVERT(REAL, as_vint(squares[band]))};
      store_moments(centred, centred.sum * per_pixel, bands, out + first + band);
    }
  }
}
