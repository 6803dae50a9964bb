#include "pixel_rules.cl"
#include "power.cl"

INLINE vreal srgb_to_linear(vreal encoded) {
  // (encoded + 0.055) / 1.055 with no division, and exactly 1 for white.
  const vreal base = fma(encoded - 1, (vreal)((real)1000 / 1055), (vreal)1);
  const vreal curved = positive_power(base, (real)12 / 5);
  return encoded <= (real)4045 / 100000 ? encoded * ((real)100 / 1292) : curved;
}

INLINE void linearize(Place place, const vreal* in, int bands, int alpha_band, int associated,
                      real white, vreal* out) {
  const Tone tone = tone_of(in, alpha_band, associated, white);
  FOR_BANDS(bands) {
    if (band == alpha_band) {
      out[band] = in[band] / white;
    } else {
      out[band] = from_fraction(tone, srgb_to_linear(to_fraction(tone, in[band])), 1);
    }
  }
}
