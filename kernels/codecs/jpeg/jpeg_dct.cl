// The discrete cosine transform of eight values, both ways, as Loeffler, Ligtenberg and Moschytz
// factor it. The results have COSINE_BITS more fractional bits than the arguments.

#define COSINE_BITS 13
#define BETWEEN_PASSES_BITS 2  // The fractional bits that are kept between the two axes.

INLINE int8 descaled(int8 values, int bits) {
  return (values + (1 << (bits - 1))) >> bits;
}

// Both directions apply the same two symmetric matrices, to the even and to the odd frequencies.
INLINE int2 rotate_even(int2 values) {
  const int shared = (values.x + values.y) * 4433;
  return (int2)(shared + values.x * 6270, shared - values.y * 15137);
}

INLINE int4 rotate_odd(int4 values) {
  const int shared = (values.x + values.y + values.z + values.w) * 9633;
  const int outer = (values.x + values.w) * -7373;
  const int inner = (values.y + values.z) * -20995;
  const int first_and_third = shared - (values.x + values.z) * 3196;
  const int second_and_fourth = shared - (values.y + values.w) * 16069;
  return values * (int4)(12299, 25172, 16819, 2446) +
         (int4)(outer + first_and_third, inner + second_and_fourth, inner + first_and_third,
                outer + second_and_fourth);
}

INLINE int8 forward_dct(int8 samples) {
  const int4 sums = samples.s0123 + samples.s7654;
  const int4 odd = rotate_odd(samples.s0123 - samples.s7654);
  const int2 outer = sums.xy + sums.wz;
  const int2 even = rotate_even(sums.xy - sums.wz);
  return (int8)((outer.x + outer.y) * (1 << COSINE_BITS), odd.x, even.x, odd.y,
                (outer.x - outer.y) * (1 << COSINE_BITS), odd.z, even.y, odd.w);
}

INLINE int8 inverse_dct(int8 frequencies) {
  const int4 odd = rotate_odd(frequencies.s1357);
  const int2 outer =
      (int2)(frequencies.s0 + frequencies.s4, frequencies.s0 - frequencies.s4) * (1 << COSINE_BITS);
  const int2 inner = rotate_even(frequencies.s26);
  const int4 even = (int4)(outer + inner, (outer - inner).yx);
  return (int8)(even + odd, (even - odd).wzyx);
}

INLINE int8 column_of(const int* block, int x) {
  return (int8)(block[x], block[x + 8], block[x + 16], block[x + 24], block[x + 32], block[x + 40],
                block[x + 48], block[x + 56]);
}
