// Converts between clear pixels, whose alpha is 0, and nodata: see pipeline/graph/pixel_rules.hpp.

INLINE void clear_to_nodata(Place place, const vreal* in, int bands, int alpha_band, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = in[alpha_band] == 0 ? NODATA : in[band];
  }
}

INLINE void nodata_to_clear(Place place, const vreal* in, int bands, int alpha_band,
                            int colour_stays_missing, vreal* out) {
  FOR_BANDS(bands) {
    const vreal cleared = is_missing(in[alpha_band]) && is_missing(in[band]) ? (vreal)0 : in[band];
    out[band] = colour_stays_missing && band != alpha_band ? in[band] : cleared;
  }
}

// An alpha that could be stored as 0 becomes `least`. With `zero_is_clear`, an exact 0 stays.
INLINE void keep_mask_nonzero(Place place, const vreal* in, int bands, int alpha_band,
                              int is_signed, int zero_is_clear, real least, vreal* out) {
  const vreal alpha = in[alpha_band];
  const vreal size = is_signed ? greater(alpha, -alpha) : alpha;
  const vreal raised = size < least ? (vreal)least : alpha;
  FOR_BANDS(bands) {
    out[band] = band == alpha_band ? raised : in[band];
  }
  if (zero_is_clear) {
    out[alpha_band] = alpha == 0 ? alpha : raised;
  }
}

// Finishes the resampling of `weigh`'s result, for an image whose alpha mask has become nodata. A
// result is valid if its nearest sample is, or if valid pixels have half of its weight.
INLINE void renormalise_masked(Place place, const vreal* centre, const vreal* sums, int bands,
                               int alpha_band, vreal* out) {
  const real half_less_rounding = (real)0.4999f;
  const vmask is_covered =
      is_missing(centre[alpha_band]) && sums[bands + alpha_band] >= half_less_rounding;
  FOR_BANDS(bands) {
    const vreal weight = sums[bands + band];
    const vreal mean = weight > 0 ? sums[band] / weight : centre[band];
    out[band] = is_covered || !is_missing(centre[band]) ? mean : NODATA;
  }
}
