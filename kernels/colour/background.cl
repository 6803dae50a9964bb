#include "colour_rules.cl"
#include "lookup.cl"

// The result has `colours` bands. If the image has only one band beside alpha, that band is used
// for all.
INLINE void lay_on_background(Place place, const vreal* in, int bands, int alpha_band,
                              int associated, real white, int is_mask, int colours,
                              const real* background, vreal* out) {
  const int has_one = bands == (alpha_band < 0 ? 1 : 2);
  const vreal opacity = within_table(opacity_of(in, alpha_band, is_mask, white), 1);
  FOR_BANDS(colours) {
    const vreal sample = in[plain_band(has_one ? 0 : band, alpha_band)];
    const vreal laid = (associated ? sample : sample * opacity) + (1 - opacity) * background[band];
    out[band] = is_missing(sample) || opacity == 0 ? (vreal)background[band] : laid;
  }
}
