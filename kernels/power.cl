// positive_power() takes a base that is not negative and a positive exponent; NaN stays NaN.
// positive_log2() takes a number that is positive and finite.
#include "lanes_apart.cl"

#if REAL_BITS == 64

INLINE vreal positive_power(vreal base, real exponent) {
  return pow_apart(base, (vreal)exponent);
}

INLINE vreal positive_log2(vreal value) {
  return log2(value);
}

#elif FAST_MATH && LANES == 1

INLINE vreal positive_power(vreal base, real exponent) {
  return native_exp2(exponent * native_log2(base));
}

INLINE vreal positive_log2(vreal value) {
  return native_log2(value);
}

#else

// PoCL's pow would take longer than all the rest of a typical job. These series are good to about
// 1e-6 of the result, and give the same bits on every device that divides correctly.

INLINE vreal positive_log2(vreal value) {
  // value = mantissa * 2^whole, with the mantissa between the roots of 1/2 and 2.
  const vint bits = JOIN(as_, VECTOR(int))(value);
  const vint whole = (bits - as_int(M_SQRT1_2_F)) >> 23;
  const vreal mantissa = JOIN(as_, VECTOR(float))(bits - whole * (1 << 23));
  // ln(m) = 2 artanh((m - 1) / (m + 1))
  const vreal ratio = (mantissa - 1) / (mantissa + 1);
  const vreal square = ratio * ratio;
  vreal sum = fma(square, (vreal)(1.0f / 9), (vreal)(1.0f / 7));
  sum = fma(square, sum, (vreal)(1.0f / 5));
  sum = fma(square, sum, (vreal)(1.0f / 3));
  sum = fma(square, sum, (vreal)1);
  return fma(ratio * sum, (vreal)(2 * M_LOG2E_F), CONVERT(float, whole));
}

INLINE vreal series_exp2(vreal value) {
  // At these ends the scale below has the bits of 0 and of infinity.
  const vreal bounded = lesser(greater(value, (vreal)-127), (vreal)128);
  const vreal whole = nearest_whole(bounded);
  const vreal rest = (bounded - whole) * M_LN2_F;
  vreal sum = fma(rest, (vreal)(1.0f / 720), (vreal)(1.0f / 120));
  sum = fma(rest, sum, (vreal)(1.0f / 24));
  sum = fma(rest, sum, (vreal)(1.0f / 6));
  sum = fma(rest, sum, (vreal)(1.0f / 2));
  sum = fma(rest, sum, (vreal)1);
  sum = fma(rest, sum, (vreal)1);
  return sum * JOIN(as_, VECTOR(float))((CONVERT(int, whole) + 127) << 23);
}

INLINE vreal positive_power(vreal base, real exponent) {
  const vreal power = series_exp2(exponent * positive_log2(base));
  const vreal finite_power = base < FLT_MIN ? (vreal)0 : power;
  return base <= FLT_MAX ? finite_power : base;
}

#endif
