#include "pixel_rules.cl"
#include "power.cl"

// The first `ink_bands` bands count ink, so their light is white less the sample.
INLINE void apply_gamma(Place place, const vreal* in, int bands, int alpha_band, int associated,
                        real white, int ink_bands, real exponent, vreal* out) {
  const Tone tone = tone_of(in, alpha_band, associated, white);
  FOR_BANDS(bands) {
    const vreal fraction = to_fraction(tone, in[band]);
    const vreal light = band < ink_bands ? 1 - fraction : fraction;
    const vreal mapped = positive_power(greater((vreal)0, light), exponent);
    const vreal result = from_fraction(tone, band < ink_bands ? 1 - mapped : mapped, white);
    out[band] = band == alpha_band ? in[band] : result;
  }
}
