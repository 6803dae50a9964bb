#include "colour_rules.cl"

INLINE void rescale_samples(Place place, const vreal* in, int bands, int alpha_band, int associated,
                            real white, real new_white, real from, real from_span, real to,
                            real to_span, vreal* out) {
  const vreal share = associated_share(in, alpha_band, associated, white);
  FOR_BANDS(bands) {
    if (band == alpha_band) {
      out[band] = white == new_white ? in[band] : in[band] * new_white / white;
    } else {
      // A product of whole numbers is often exact, so that only the division rounds.
      const vreal above = in[band] - from * share;
      out[band] = (from_span == to_span ? above : above * to_span / from_span) + to * share;
    }
  }
}
