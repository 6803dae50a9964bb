#include "colour_rules.cl"

// Each row of `matrix` ends with its offset. Alpha goes after the result's other bands.
INLINE void mix_bands(Place place, const vreal* in, Window matrix, int bands, int alpha_band,
                      int associated, real white, int columns, int rows, int is_finite,
                      vreal* out) {
  const vreal share = associated_share(in, alpha_band, associated, white);
  FOR_BANDS(rows) {
    __global const real* weights = matrix.samples + band * (columns + 1);
    vreal sum = weights[columns] * share;
    for (int column = 0; column < columns; column++) {
      // A band with no weight is left out, so its nodata does no harm.
      const vreal more = sum + in[plain_band(column, alpha_band)] * weights[column];
      sum = is_finite || weights[column] != 0 ? more : sum;
    }
    out[band] = sum;
  }
  if (alpha_band >= 0) {
    out[rows] = in[alpha_band];
  }
}
