// Helpers for means that weight each sample by its likeness to the centre. They sum differences
// from the centre, so a flat area keeps its exact value.

#if REAL_BITS == 64 || LANES == 1

// 2 ^ exponent, for an exponent that is not positive. It is 0 for NaN.
INLINE vreal likeness_weight(vreal exponent) {
  return exp2(greater(exponent, (vreal)-2000));
}

#else

// 2 ^ exponent to within 3e-7, several times faster than PoCL's exp2. Below 2^-100 it is 0, so that
// no product is one of the denormal numbers that slow a CPU down.
INLINE vreal likeness_weight(vreal exponent) {
  const real without_fraction = 0x1.8p23f;
  const vreal shifted = exponent + without_fraction;
  const vreal rest = exponent - (shifted - without_fraction);
  vreal sum = fma(rest, (vreal)0.00132647273f, (vreal)0.00967151305f);
  sum = fma(rest, sum, (vreal)0.0555073375f);
  sum = fma(rest, sum, (vreal)0.240222421f);
  sum = fma(rest, sum, (vreal)0.693146978f);
  sum = fma(rest, sum, (vreal)1);
  // The low bits of `shifted` are the whole part, which joins the sum's exponent.
  const VECTOR(uint) bits = JOIN(as_, VECTOR(uint))(sum) + (JOIN(as_, VECTOR(uint))(shifted) << 23);
  return exponent > -100 ? JOIN(as_, VECTOR(float))(bits) : (vreal)0;
}

#endif

// Returns the weight that a pixel's alpha gives its samples.
INLINE vreal likeness_coverage(Window in, int x, int y, int alpha_band) {
  return greater(load_lanes(sample_at(in, x, y, alpha_band)), (vreal)0);
}

INLINE vreal likeness_mean(Window in, Place place, int band, int alpha_band, vreal differences,
                           vreal weights) {
  const vreal centre = load_lanes(sample_at(in, place.x, place.y, band));
  const vreal mean = weights > 0 ? centre + differences / weights : centre;
  if (alpha_band < 0) {
    return mean;
  }
  const vreal hidden = is_missing(centre) ? NODATA : (vreal)0;
  const vreal colour = likeness_coverage(in, place.x, place.y, alpha_band) > 0 ? mean : hidden;
  return band == alpha_band ? centre : colour;
}
