// Minima, or with `largest` maxima. They skip nodata, and give an infinity if every sample is
// nodata.

INLINE vreal more_extreme(int largest, vreal sample, vreal best) {
  return largest ? greater(sample, best) : lesser(sample, best);
}

INLINE void clear_extremes(int bands, int largest, vreal* best) {
  FOR_BANDS(bands) {
    best[band] = largest ? -INFINITY : INFINITY;
  }
}

INLINE void take_extreme(Place place, Window in, int bands, int largest, int dx, int dy,
                         vreal* best) {
  const int offset = dy * in.pitch + dx;
  FOR_BANDS(bands) {
    const vreal sample = load_lanes(sample_at(in, place.x, place.y, band) + offset);
    best[band] = more_extreme(largest, sample, best[band]);
  }
}

INLINE void take_opposite_extremes(Place place, Window in, int bands, int largest, int dx, int dy,
                                   vreal* best) {
  take_extreme(place, in, bands, largest, -dx, -dy, best);
  take_extreme(place, in, bands, largest, dx, dy, best);
}

// Combines the extremes of runs of `run_px` into the extreme of a run that is `reach` longer on
// each side.
INLINE void extreme_of_runs(Place place, Window in, int bands, int largest, int vertical,
                            int run_px, int reach, vreal* out) {
  clear_extremes(bands, largest, out);
  take_extreme(place, in, bands, largest, 0, 0, out);
#pragma unroll 1
  for (int distance = reach; distance > 0; distance -= run_px) {
    take_opposite_extremes(place, in, bands, largest, vertical ? 0 : distance,
                           vertical ? distance : 0, out);
  }
}

// Combines the extremes of squares into the extreme of their union. `centres` has an x and a y for
// each square of one quadrant.
INLINE void extreme_of_squares(Place place, Window in, int bands, int largest, int count,
                               __constant real* centres, vreal* out) {
  clear_extremes(bands, largest, out);
#pragma unroll 1
  for (int square = 0; square < count; square++) {
    const int dx = (int)centres[2 * square];
    const int dy = (int)centres[2 * square + 1];
    take_opposite_extremes(place, in, bands, largest, dx, dy, out);
    take_opposite_extremes(place, in, bands, largest, -dx, dy, out);
  }
}

// Adds the four samples that lie `radius` away along the axes.
INLINE void extreme_with_tips(Place place, const vreal* so_far, Window in, int bands, int largest,
                              int radius, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = so_far[band];
  }
  take_opposite_extremes(place, in, bands, largest, radius, 0, out);
  take_opposite_extremes(place, in, bands, largest, 0, radius, out);
}

INLINE void extreme_keeping_holes(Place place, const vreal* extremes, const vreal* centre,
                                  int bands, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = is_missing(centre[band]) ? NODATA : extremes[band];
  }
}

INLINE void top_hat(Place place, const vreal* in, const vreal* opened, int bands, int alpha_band,
                    vreal* out) {
  FOR_BANDS(bands) {
    out[band] = band == alpha_band ? in[band] : in[band] - opened[band];
  }
}
