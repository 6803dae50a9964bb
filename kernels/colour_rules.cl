// Helpers that tone and colour stages share, beyond those of pixel_rules.cl.
#include "pixel_rules.cl"

// Returns the factor by which associated alpha has multiplied the colour. Unlike a Tone's coverage
// it is 0 where the pixel is clear, so that a stage which lifts black leaves no colour there.
INLINE vreal associated_share(const vreal* in, int alpha_band, int associated, real white) {
  return associated ? in[alpha_band] / white : (vreal)1;
}

// Returns a pixel's opacity, from 0 to 1. An alpha mask gives only 0 or 1.
INLINE vreal opacity_of(const vreal* in, int alpha_band, int is_mask, real white) {
  if (alpha_band < 0) {
    return (vreal)1;
  }
  return is_mask ? (in[alpha_band] == 0 ? (vreal)0 : (vreal)1) : in[alpha_band] / white;
}

// Converts an index among the bands that are not alpha to an index among all bands.
INLINE int plain_band(int index, int alpha_band) {
  return alpha_band >= 0 && index >= alpha_band ? index + 1 : index;
}

// Copies the bands that follow the colour, and keeps them the same share of white.
INLINE void carry_other_bands(const vreal* in, int bands, int from_bands, int to_bands, real white,
                              real new_white, vreal* out) {
  FOR_BANDS(bands - from_bands) {
    const vreal sample = in[from_bands + band];
    out[to_bands + band] = white == new_white ? sample : sample * new_white / white;
  }
}
