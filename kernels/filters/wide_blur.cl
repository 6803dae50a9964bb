#include "strips.cl"

// One axis of a blur whose radius is larger than a strip. The rows that all of a strip's results
// read are summed just for a few places in the strip, the knots, and each result is interpolated
// between those sums. The other rows join the sums one by one, as they come within a result's
// reach. So the cut at the radius is exact, and nothing is ever taken out of a sum.
//
// The table is that of stages/filters/gaussian.cpp.

#define MOST_KNOTS 16

// Rows count from the first that the strip would read if the launch did not cut it.
typedef struct {
  __global const real* samples;
  int row_zero;  // An offset rather than a pointer, since it may lie outside the buffer.
  int pitch;
  __global const real4* table;
  int knots;
} Column;

INLINE vreal column_sample(Column column, int row) {
  __global const real* sample = column.samples + (column.row_zero + row * column.pitch);
  expect_to_use(sample + LANES);
  return load_lanes(sample);
}

// A GPU loads four weights as quickly as one, and a CPU spreads a weight over lanes as it loads it.
INLINE real knot_weight(Column column, int entry, int knot) {
  __global const real4* four = column.table + entry * ((column.knots + 3) / 4) + knot / 4;
#if LANES == 1
  const real4 loaded = *four;
  const real weights[4] = {loaded.s0, loaded.s1, loaded.s2, loaded.s3};
  return weights[knot % 4];
#else
  return ((__global const real*)four)[knot % 4];
#endif
}

#define FOR_KNOTS(column) \
  _Pragma("unroll") for (int knot = 0; knot < MOST_KNOTS; knot++) if (knot < (column).knots)

INLINE void clear_sums(Column column, vreal* sums) {
  FOR_KNOTS(column) {
    sums[knot] = 0;
  }
}

INLINE void add_row(Column column, int row, vreal level, vreal* sums) {
  const vreal sample = column_sample(column, row) - level;
  FOR_KNOTS(column) {
    sums[knot] = fma(sample, (vreal)knot_weight(column, row, knot), sums[knot]);
  }
}

// Adds the rows knot by knot, so that a CPU that lacks registers for all the sums moves each only
// once.
INLINE void add_four_rows(Column column, int first, vreal* sums) {
  vreal samples[4];
#pragma unroll
  for (int row = 0; row < 4; row++) {
    samples[row] = column_sample(column, first + row);
  }
  FOR_KNOTS(column) {
#pragma unroll
    for (int row = 0; row < 4; row++) {
      sums[knot] = fma(samples[row], (vreal)knot_weight(column, first + row, knot), sums[knot]);
    }
  }
}

// Sums rows in batches, so that rounding errors do not pile up over thousands of rows.
INLINE void sum_rows(Column column, int begin, int end, vreal* sums) {
  const int batch_rows = 64;
  clear_sums(column, sums);
#pragma unroll 1
  for (int first = begin; first < end; first += batch_rows) {
    vreal batch[MOST_KNOTS];
    clear_sums(column, batch);
    const int last = min(first + batch_rows, end);
    int row = first;
    for (; row + 4 <= last; row += 4) {
      add_four_rows(column, row, batch);
    }
    for (; row < last; row++) {
      add_row(column, row, 0, batch);
    }
    FOR_KNOTS(column) {
      sums[knot] += batch[knot];
    }
  }
}

// Returns the value that all these rows have, or else 0. Its difference from any finite sample is
// finite.
INLINE vreal flat_level(Column column, int begin, int end) {
  const vreal first = column_sample(column, begin);
  vreal level = greater(first, -first) < (real)1e30f ? first : (vreal)0;
#pragma unroll 1
  for (int row = begin + 1; row < end && any_lane(level != 0); row++) {
    level = column_sample(column, row) == level ? level : (vreal)0;
  }
  return level;
}

// Returns a quarter of the result. The sums have only positive weights, so if one is infinite all
// are.
INLINE vreal interpolate(Column column, int entry, const vreal* sums) {
  vreal result = 0;
  FOR_KNOTS(column) {
    result = fma(sums[knot], (vreal)knot_weight(column, entry, knot), result);
  }
  return is_missing(result) ? sums[0] : result;
}

INLINE void wide_blur_axis(Strip strip, Window in, Window table, int radius, int strip_rows,
                           int knots, vreal* out) {
  const int skipped = strip.top % strip_rows;
  const Column column = {sample_at(in, strip.x, strip.top, strip.band),
                         -(skipped + radius) * in.pitch, in.pitch,
                         (__global const real4*)table.samples, knots};
  const int first_blend = 2 * radius + strip_rows;

  // Summing the differences from a flat level keeps a flat image exactly flat.
  const vreal level = flat_level(column, strip_rows, 2 * radius);
  vreal sums[MOST_KNOTS];
  sum_rows(column, strip_rows, 2 * radius, sums);
  FOR_KNOTS(column) {
    sums[knot] = level != 0 ? (vreal)0 : sums[knot];
  }

#pragma unroll 2
  for (int row = strip_rows - 1; row >= skipped; row--) {
    add_row(column, row, level, sums);
    out[row - skipped] = interpolate(column, first_blend + row, sums);
  }

  clear_sums(column, sums);
#pragma unroll 2
  for (int row = 0; row < skipped + strip.rows; row++) {
    add_row(column, 2 * radius + row, level, sums);
    if (row >= skipped) {
      const vreal quarter = out[row - skipped] + interpolate(column, first_blend + row, sums);
      out[row - skipped] = fma(quarter, (vreal)4, level);
    }
  }
}
