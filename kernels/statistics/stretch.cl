#include "pixel_rules.cl"

// `ends` has the two values of each band that become 0 and `new_white`.
INLINE void stretch(Place place, const vreal* in, Window ends, int bands, int alpha_band,
                    int associated, real white, real new_white, vreal* out) {
  const Tone tone = tone_of(in, alpha_band, associated, white);
  FOR_BANDS(bands) {
    const real low = ends.samples[2 * band];
    const real span = ends.samples[2 * band + 1] - low;
    const vreal above = in[band] / tone.coverage - low;
    // With no span, as in a band that is nearly all one value, it is a threshold.
    const vreal side = above > 0 ? (vreal)1 : 0 * above;
    const vreal result = from_fraction(tone, span > 0 ? above / span : side, new_white);
    out[band] = band == alpha_band ? in[band] * (new_white / white) : result;
  }
}
