// A table has an entry for each column or row of the result: the first sample that it reads, then
// `taps` weights. A table of columns has its entries side by side, and a table of rows has one
// entry in each row.

// Where each lane starts to read, counted from the left of the window. The padding of a table is 0,
// which would send the idle lanes outside it.
INLINE void first_columns(Window table, Window in, Place place, int* columns) {
  const vint first = CONVERT(int, load_lanes(sample_at(table, place.x, 0, 0))) - in.left;
  store_lanes(first < 0 ? (vint)0 : first, columns);
}

INLINE vreal gather(__global const real* row, const int* columns) {
  real lanes[LANES];
#pragma unroll
  for (int lane = 0; lane < LANES; lane++) {
    lanes[lane] = row[columns[lane]];
  }
  return load_lanes(lanes);
}

INLINE void resample_columns(Place place, Window in, Window table, int bands, int taps,
                             vreal* out) {
  int columns[LANES];
  first_columns(table, in, place, columns);
  for (int band = 0; band < bands; band++) {
    __global const real* row = sample_at(in, in.left, place.y, band);
    vreal sum = 0;
    for (int tap = 0; tap < taps; tap++) {
      const vreal weight = load_lanes(sample_at(table, place.x, 1 + tap, 0));
      const vreal next = fma(gather(row + tap, columns), weight, sum);
      sum = weight == 0 ? sum : next;
    }
    out[band] = sum;
  }
}

INLINE void resample_rows(Place place, Window in, Window table, int bands, int taps, vreal* out) {
  __global const real* entry = sample_at(table, 0, place.y, 0);
  for (int band = 0; band < bands; band++) {
    __global const real* first = sample_at(in, place.x, (int)entry[0], band);
    vreal sum = 0;
    for (int tap = 0; tap < taps; tap++) {
      const real weight = entry[1 + tap];
      if (weight != 0) {
        sum = fma(load_lanes(first + tap * in.pitch), (vreal)weight, sum);
      }
    }
    out[band] = sum;
  }
}

INLINE void resample_nearest(Place place, Window in, Window column_table, Window row_table,
                             int bands, vreal* out) {
  int columns[LANES];
  first_columns(column_table, in, place, columns);
  const int row = (int)*sample_at(row_table, 0, place.y, 0);
  for (int band = 0; band < bands; band++) {
    out[band] = gather(sample_at(in, in.left, row, band), columns);
  }
}
