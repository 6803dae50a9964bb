#include "colour_rules.cl"
#include "power.cl"

// Returns the optical density: from 0 for white to 6 for black, whose density would otherwise be
// infinite.
INLINE vreal optical_density(vreal light) {
  const vreal bounded = lesser((vreal)FLT_MAX, greater((vreal)((real)1 / 1000000), light));
  const real log10_of_2 = (real)30102999566 / 100000000000;
  return is_missing(light) ? NODATA : positive_log2(bounded) * -log10_of_2;
}

// `weights` has a row for each stain.
INLINE void unmix_stains(Place place, const vreal* in, int bands, int alpha_band, int associated,
                         real white, const real* weights, vreal* out) {
  const Tone tone = tone_of(in, alpha_band, associated, white);
  const vreal share = associated_share(in, alpha_band, associated, white);
  vreal density[3];
  FOR_BANDS(3) {
    density[band] = optical_density(to_fraction(tone, in[band]));
  }
  FOR_BANDS(3) {
    const real* row = weights + 3 * band;
    const vreal amount = density[0] * row[0] + density[1] * row[1] + density[2] * row[2];
    out[band] = share * (amount <= 0 ? (vreal)0 : amount);
  }
  carry_other_bands(in, bands, 3, 3, white, 1, out);
}
