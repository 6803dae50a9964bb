#include "likeness.cl"

// Without unrolling, a GPU spends a third of its time on the loop itself. A CPU would only compile
// for longer.
#if LANES == 1
#define UNROLL_BILATERAL_ROW _Pragma("unroll 32")
#else
#define UNROLL_BILATERAL_ROW _Pragma("unroll 2")
#endif

// A weight is gaussian[row] * 2 ^ (exponents[column] - (difference * sharpness)^2). `non_finite`
// says that samples may be nodata or infinite.
INLINE void bilateral(Place place, Window in, int bands, int alpha_band, int non_finite, int radius,
                      __constant real* gaussian, __constant real* exponents, real sharpness,
                      vreal* out) {
#pragma unroll 1
  for (int band = 0; band < bands; band++) {
    const vreal centre = load_lanes(sample_at(in, place.x, place.y, band));
    vreal differences = 0;
    vreal weights = 0;
#pragma unroll 1
    for (int row = 0; row <= 2 * radius && band != alpha_band; row++) {
      const Place first = place_at(place.x - radius, place.y - radius + row);
      __global const real* samples = sample_at(in, first.x, first.y, band);
      // Each row has sums of its own, so that rounding errors do not pile up.
      vreal row_differences = 0;
      vreal row_weights = 0;
      UNROLL_BILATERAL_ROW
      for (int column = 0; column <= 2 * radius; column++) {
        vreal difference = load_lanes(samples + column) - centre;
        const vreal scaled = difference * sharpness;
        vreal weight = likeness_weight(fma(-scaled, scaled, (vreal)exponents[column]));
        if (alpha_band >= 0) {
          weight *= likeness_coverage(in, first.x + column, first.y, alpha_band);
        }
        if (non_finite) {
          difference = weight > 0 ? difference : (vreal)0;
        }
        row_differences = fma(weight, difference, row_differences);
        row_weights += weight;
      }
      const vreal row_weight = gaussian[row];
      differences = fma(row_differences, row_weight, differences);
      weights = fma(row_weights, row_weight, weights);
    }
    out[band] = likeness_mean(in, place, band, alpha_band, differences, weights);
  }
}
