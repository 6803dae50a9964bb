#include "colour_rules.cl"
#include "lookup.cl"

INLINE void apply_curve(Place place, const vreal* in, Window knots, int bands, int alpha_band,
                        int associated, real white, int count, vreal* out) {
  const Tone tone = tone_of(in, alpha_band, associated, white);
  const vreal share = associated_share(in, alpha_band, associated, white);
  FOR_BANDS(bands) {
    if (band == alpha_band) {
      out[band] = in[band];
    } else {
      out[band] = share * between_knots(knots.samples, count, 0, in[band] / tone.coverage);
    }
  }
}
