#include "pixel_rules.cl"
#include "power.cl"

INLINE vreal srgb_to_linear(vreal encoded) {
  const vreal curved = positive_power((1000 * encoded + 55) / 1055, (real)12 / 5);
  return encoded <= (real)4045 / 100000 ? encoded * ((real)100 / 1292) : curved;
}

INLINE void linearize(Place place, const vreal* in, int bands, int alpha_band, int associated,
                      real white, vreal* out) {
  const Tone tone = tone_of(in, alpha_band, associated, white);
  for (int band = 0; band < bands; band++) {
    if (band == alpha_band) {
      out[band] = in[band] / white;
    } else {
      out[band] = from_fraction(tone, srgb_to_linear(to_fraction(tone, in[band])), 1);
    }
  }
}
