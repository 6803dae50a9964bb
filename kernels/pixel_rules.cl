// The rules for nodata and alpha that stages share. `alpha_band` is -1 where there is none.

// These two functions come before and after an average of an image that has alpha and no nodata.
INLINE void multiply_by_alpha(Place place, const vreal* in, int bands, int alpha_band, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = band == alpha_band ? in[band] : in[band] * in[alpha_band];
  }
}

INLINE void divide_by_alpha(Place place, const vreal* in, int bands, int alpha_band, vreal* out) {
  const vreal alpha = in[alpha_band];
  FOR_BANDS(bands) {
    const vreal colour = alpha > 0 ? in[band] / alpha : (vreal)0;
    out[band] = band == alpha_band ? alpha : colour;
  }
}

// Prepares an average of an image that may have nodata: gives the weighted samples, and then their
// weights.
INLINE void weigh(Place place, const vreal* in, int bands, int alpha_band, vreal* out) {
  FOR_BANDS(bands) {
    const vreal weight = alpha_band < 0 || band == alpha_band ? (vreal)1 : in[alpha_band];
    const vreal weighted = in[band] * weight;
    out[band] = is_missing(weighted) ? (vreal)0 : weighted;
    out[bands + band] = is_missing(weighted) ? (vreal)0 : weight;
  }
}

// Finishes the average that weigh() prepared.
INLINE void renormalise(Place place, const vreal* centre, const vreal* sums, int bands,
                        int alpha_band, vreal* out) {
  FOR_BANDS(bands) {
    const vreal weight = sums[bands + band];
    const vreal weightless = alpha_band < 0 || band == alpha_band ? centre[band] : (vreal)0;
    const vreal mean = weight > 0 ? sums[band] / weight : weightless;
    out[band] = is_missing(centre[band]) ? NODATA : mean;
  }
}

// A tone stage maps each band but alpha, as a fraction of white. Associated alpha is taken out of
// the colour first and put back afterwards.
typedef struct {
  vreal coverage;
  real white;
} Tone;

INLINE Tone tone_of(const vreal* in, int alpha_band, int associated, real white) {
  Tone tone = {(vreal)1, white};
  if (associated) {
    tone.coverage = in[alpha_band] == 0 ? (vreal)1 : in[alpha_band] / white;
  }
  return tone;
}

INLINE vreal to_fraction(Tone tone, vreal sample) {
  return sample / (tone.white * tone.coverage);
}

INLINE vreal from_fraction(Tone tone, vreal fraction, real new_white) {
  return fraction * (new_white * tone.coverage);
}

INLINE void straighten_colour(Place place, const vreal* in, int bands, int alpha_band,
                              int associated, real white, vreal* out) {
  const Tone tone = tone_of(in, alpha_band, associated, white);
  FOR_BANDS(bands) {
    out[band] = band == alpha_band ? in[band] : in[band] / tone.coverage;
  }
}
