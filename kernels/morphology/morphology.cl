// Minima, or with `largest` maxima. They skip nodata, and give an infinity if every sample is
// nodata.
#include "typed_windows.cl"

#define more_extreme(largest, sample, best) \
  (((largest) ? (sample) > (best) : (sample) < (best)) ? (sample) : (best))

// The extremes so far of one group of bands. Only the array of the window's type is used, so
// integers are compared as they lie in their buffer.
#define DECLARE_BEST(T) VECTOR(T) of_##T[FEW_BANDS];
typedef struct {
  FOR_WINDOW_TYPES(DECLARE_BEST)
  vreal of_real[FEW_BANDS];
} Best;

INLINE sample_distance offset_of(TypedWindow in, int dx, int dy) {
  return (sample_distance)dy * in.pitch + dx;
}

// `index` is that of a sample in the group's first band. It must be one of the shape's, because
// integers have no infinity to start from.
INLINE void start_extremes(TypedWindow in, int bands, int largest, sample_distance index,
                           Best* best) {
  FOR_BANDS(bands) {
#define START_BEST(T)                                                    \
  if (in.type == TYPE_##T) {                                             \
    best->of_##T[band] = lanes_in(in, T, index + band_offset(in, band)); \
  }
    FOR_WINDOW_TYPES(START_BEST)
    best->of_real[band] = largest ? -INFINITY : INFINITY;
  }
}

INLINE void take_extremes(TypedWindow in, int bands, int largest, sample_distance index,
                          Best* best) {
  FOR_BANDS(bands) {
#define TAKE_EXTREME(T)                                                      \
  if (in.type == TYPE_##T) {                                                 \
    const T##_lanes sample = lanes_in(in, T, index + band_offset(in, band)); \
    best->of_##T[band] = more_extreme(largest, sample, best->of_##T[band]);  \
  }
    FOR_WINDOW_TYPES(TAKE_EXTREME)
    TAKE_EXTREME(real)
  }
}

INLINE void take_opposite_extremes(TypedWindow in, int bands, int largest, sample_distance centre,
                                   sample_distance offset, Best* best) {
  take_extremes(in, bands, largest, centre - offset, best);
  take_extremes(in, bands, largest, centre + offset, best);
}

INLINE void finish_extremes(TypedWindow in, int bands, const Best* best, vreal* out) {
  FOR_BANDS(bands) {
#define FINISH_BEST(T)                             \
  if (in.type == TYPE_##T) {                       \
    out[band] = CONVERT(REAL, best->of_##T[band]); \
  }
    FOR_WINDOW_TYPES(FINISH_BEST)
    FINISH_BEST(real)
  }
}

// Combines the extremes of runs of `run_px` into the extreme of a run that is `reach` longer on
// each side.
INLINE void extreme_of_runs(Place place, TypedWindow in, int bands, int largest, int vertical,
                            int run_px, int reach, vreal* out) {
  const sample_distance step = vertical ? in.pitch : 1;
  const int together = bands_in_group(bands);
  FOR_GROUPS_OF_BANDS(bands, together) {
    const sample_distance centre = sample_index(in, place.x, place.y, first);
    Best best;
    start_extremes(in, together, largest, centre, &best);
    take_extremes(in, together, largest, centre, &best);
#pragma unroll 1
    for (sample_distance offset = reach * step; offset > 0; offset -= run_px * step) {
      take_opposite_extremes(in, together, largest, centre, offset, &best);
    }
    finish_extremes(in, together, &best, out + first);
  }
}

// Combines the extremes of squares into the extreme of their union. `centres` has an x and a y for
// each square of one quadrant.
INLINE void extreme_of_squares(Place place, TypedWindow in, int bands, int largest, int count,
                               __constant real* centres, vreal* out) {
  const int together = bands_in_group(bands);
  FOR_GROUPS_OF_BANDS(bands, together) {
    const sample_distance centre = sample_index(in, place.x, place.y, first);
    Best best;
    start_extremes(in, together, largest, centre + offset_of(in, (int)centres[0], (int)centres[1]),
                   &best);
#pragma unroll 1
    for (int square = 0; square < count; square++) {
      const int dx = (int)centres[2 * square];
      const int dy = (int)centres[2 * square + 1];
      take_opposite_extremes(in, together, largest, centre, offset_of(in, dx, dy), &best);
      take_opposite_extremes(in, together, largest, centre, offset_of(in, -dx, dy), &best);
    }
    finish_extremes(in, together, &best, out + first);
  }
}

// Adds the four samples that lie `radius` away along the axes.
INLINE void extreme_with_tips(Place place, const vreal* so_far, TypedWindow in, int bands,
                              int largest, int radius, vreal* out) {
  const int together = bands_in_group(bands);
  FOR_GROUPS_OF_BANDS(bands, together) {
    const sample_distance centre = sample_index(in, place.x, place.y, first);
    Best best;
    start_extremes(in, together, largest, centre + radius, &best);
    take_opposite_extremes(in, together, largest, centre, offset_of(in, radius, 0), &best);
    take_opposite_extremes(in, together, largest, centre, offset_of(in, 0, radius), &best);
    finish_extremes(in, together, &best, out + first);
  }
  FOR_BANDS(bands) {
    out[band] = more_extreme(largest, out[band], so_far[band]);
  }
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
