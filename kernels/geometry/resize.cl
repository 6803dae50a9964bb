// A table has an entry for each column or row of the result: the first sample that it reads, then
// `taps` weights. A table of columns has its entries side by side, and a table of rows has one
// entry in each row.
//
// The weights of a column form a ring: that of sample `at` has the place (at - column) mod taps. So
// lanes that read neighbouring samples find their weights side by side.
#include "typed_windows.cl"

// The padding of a table is 0, which would send the idle lanes outside the window.
INLINE vint first_columns(Window table, Place place) {
  __global const real* entries = sample_at(table, place.x, 0, 0);
  return CONVERT(int, greater(load_lanes(entries), (vreal)entries[0]));
}

typedef struct {
  int least;
  int most;
} Range;

INLINE Range range_of(vint values) {
  const IntLanes lanes = {values};
  Range range = {lanes.lane[0], lanes.lane[0]};
#pragma unroll
  for (int lane = 0; lane < LANES; lane++) {
    range.least = min(range.least, lanes.lane[lane]);
    range.most = max(range.most, lanes.lane[lane]);
  }
  return range;
}

// Slides one vector along the row, and each lane takes its samples as they pass. At any scale that
// is less work than gathering them. The vector starts up to LANES - 1 pixels before the first
// sample.
INLINE void resample_columns(Place place, Window in, Window table, int bands, int taps,
                             vreal* out) {
  const vint starts = first_columns(table, place) - lane_numbers();
  const Range range = range_of(starts);
  int ring_place = (range.least - place.x) % taps;
  ring_place += ring_place < 0 ? taps : 0;

  FOR_BANDS(bands) {
    out[band] = 0;
  }
  __global const real* ring = sample_at(table, place.x, 1, 0);
  sample_distance in_ring = ring_place * table.pitch;
  // Each lane's tap. Before the lane's first sample it is negative, and so large as an unsigned.
  VECTOR(uint) tap = JOIN(as_, VECTOR(uint))(range.least - starts);
  for (int x = range.least; x < range.most + taps; x++) {
    const vreal weight = load_lanes(ring + in_ring);
    const vmask takes = weight != 0 && CONVERT(MASK, tap < (uint)taps);
    FOR_BANDS(bands) {
      const vreal sample = load_lanes(sample_at(in, x, place.y, band));
      out[band] = takes ? fma(sample, weight, out[band]) : out[band];
    }
    tap += 1;
    in_ring = in_ring == (taps - 1) * table.pitch ? 0 : in_ring + table.pitch;
  }
}

INLINE void resample_rows(Place place, TypedWindow in, Window table, int bands, int taps,
                          vreal* out) {
  __global const real* entry = sample_at(table, 0, place.y, 0);
  const int first_row = (int)entry[0];
  FOR_BANDS(bands) {
    out[band] = 0;
  }
  for (int tap = 0; tap < taps; tap++) {
    const real weight = entry[1 + tap];
    if (weight != 0) {
      FOR_BANDS(bands) {
        const vreal sample = read_unsorted(in, place_at(place.x, first_row + tap), band);
        out[band] = fma(sample, (vreal)weight, out[band]);
      }
    }
  }
  sort_into_bands(in, out);
}

INLINE void resample_nearest(Place place, TypedWindow in, Window column_table, Window row_table,
                             int bands, vreal* out) {
  const int row = (int)*sample_at(row_table, 0, place.y, 0);
  gather_pixels(in, first_columns(column_table, place), (vint)row, bands, out);
}
