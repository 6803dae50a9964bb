// Filters along z, and in a box or an ellipsoid. In the last two, the planes have a margin of
// `radius`, so a pixel's own place is the corner of its square.
#include "planes.cl"

// The weighted sum of the taps. With `skips_missing` it leaves out nodata, and the sums are
// followed by those of the weights that counted. A plane of zeros is 1 from band `ones_begin` to
// `ones_end`.
INLINE void sum_of_planes(Place place, TypedWindow in, Window taps, int bands, int skips_missing,
                          int ones_begin, int ones_end, vreal* out) {
  FOR_BANDS(skips_missing ? 2 * bands : bands) {
    out[band] = 0;
  }
  const int together = bands_in_group(bands);
  FOR_GROUPS_OF_BANDS(bands, together) {
    for (int tap = 0; tap < tap_count(taps); tap++) {
      const int plane = plane_of_tap(taps, tap);
      const vreal weight = weight_of_tap(taps, tap);
      vreal samples[FEW_BANDS];
      read_group(in, plane, place, first, samples);
      FOR_BANDS(together) {
        const int own = first + band;
        const vreal sample = own >= ones_begin && own < ones_end && plane < 0 ? 1 : samples[band];
        if (skips_missing) {
          out[own] = is_missing(sample) ? out[own] : fma(sample, weight, out[own]);
          out[bands + own] = is_missing(sample) ? out[bands + own] : out[bands + own] + weight;
        } else {
          out[own] = fma(sample, weight, out[own]);
        }
      }
    }
  }
}

// The minimum, or with `largest` the maximum, of the valid samples. In each tap's plane it takes
// those whose squared distance from the middle is at most the tap's weight.
INLINE void extreme_of_planes(Place place, TypedWindow in, Window taps, int bands, int largest,
                              int radius, vreal* out) {
  const int together = bands_in_group(bands);
  FOR_GROUPS_OF_BANDS(bands, together) {
    vreal* best = out + first;
    FOR_BANDS(together) {
      best[band] = largest ? -INFINITY : INFINITY;
    }
    for (int tap = 0; tap < tap_count(taps); tap++) {
      const int reach_squared = (int)weight_of_tap(taps, tap);
      for (int dy = -radius; dy <= radius; dy++) {
        for (int dx = -radius; dx <= radius; dx++) {
          if (dx * dx + dy * dy > reach_squared) {
            continue;
          }
          vreal samples[FEW_BANDS];
          read_group(in, plane_of_tap(taps, tap),
                     place_at(place.x + radius + dx, place.y + radius + dy), first, samples);
          FOR_BANDS(together) {
            best[band] =
                largest ? greater(samples[band], best[band]) : lesser(samples[band], best[band]);
          }
        }
      }
    }
  }
}
