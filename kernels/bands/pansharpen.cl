#include "colour_rules.cl"

// `weights` has an entry for each band but alpha.
INLINE void brovey(Place place, const vreal* in, const vreal* pan, int bands, int alpha_band,
                   int associated, real white, const real* weights, vreal* out) {
  vreal sum = 0;
  FOR_BANDS(alpha_band < 0 ? bands : bands - 1) {
    // A band with no weight is not read, so its nodata does no harm.
    if (weights[band] != 0) {
      sum += in[plain_band(band, alpha_band)] * weights[band];
    }
  }
  const vreal light = pan[0] * associated_share(in, alpha_band, associated, white);
  // Multiplying by 0 keeps nodata in the pan band as nodata.
  const vreal gain = sum <= 0 ? light * 0 : light / sum;
  FOR_BANDS(bands) {
    out[band] = band == alpha_band ? in[band] : in[band] * gain;
  }
}
