// The operators and functions of `expr` that differ from OpenCL's own. Each gives nodata if an
// operand that it reads is nodata.
#include "lanes_apart.cl"

INLINE vreal if_both_valid(vreal a, vreal b, vreal result) {
  return is_missing(a) || is_missing(b) ? NODATA : result;
}

#define truth(a, b, holds) if_both_valid(a, b, (holds) ? (vreal)1 : (vreal)0)

#define expr_add(a, b) ((a) + (b))
#define expr_subtract(a, b) ((a) - (b))
#define expr_multiply(a, b) ((a) * (b))
#define expr_divide(a, b) ((a) / (b))
#define expr_negate(a) (-(a))
#define expr_less(a, b) truth(a, b, (a) < (b))
#define expr_less_or_equal(a, b) truth(a, b, (a) <= (b))
#define expr_greater(a, b) truth(a, b, (a) > (b))
#define expr_greater_or_equal(a, b) truth(a, b, (a) >= (b))
#define expr_equal(a, b) truth(a, b, (a) == (b))
#define expr_unequal(a, b) truth(a, b, (a) != (b))
#define expr_and(a, b) truth(a, b, (a) != 0 && (b) != 0)
#define expr_or(a, b) truth(a, b, (a) != 0 || (b) != 0)
#define expr_not(a) truth(a, a, (a) == 0)
#define expr_min(a, b) if_both_valid(a, b, lesser(a, b))
#define expr_max(a, b) if_both_valid(a, b, greater(a, b))
#define expr_valid(a) (is_missing(a) ? (vreal)0 : (vreal)1)

INLINE vreal expr_clamp(vreal value, vreal low, vreal high) {
  const vreal raised = expr_max(value, low);
  return expr_min(raised, high);
}

INLINE vreal expr_where(vreal condition, vreal a, vreal b) {
  return is_missing(condition) ? NODATA : (condition != 0 ? a : b);
}

// The result has the divisor's sign.
INLINE vreal expr_remainder(vreal a, vreal b) {
  const vreal rest = fmod_apart(a, b);
  return (rest < 0 && b > 0) || (rest > 0 && b < 0) ? rest + b : rest;
}

// pow need not be exact, and people expect a square to be.
INLINE vreal expr_power(vreal a, vreal b) {
  return if_both_valid(a, b, b == 2 ? a * a : pow_apart(a, b));
}

// Rounds towards minus infinity. The remainder is exact, so unlike floor(a / b) this cannot round
// up to the next integer.
INLINE vreal expr_floor_divide(vreal a, vreal b) {
  const vreal rest = fmod_apart(a, b);
  const vreal truncated = rint((a - rest) / b);
  return (rest < 0 && b > 0) || (rest > 0 && b < 0) ? truncated - 1 : truncated;
}

// Tests one item of `value in [...]`.
INLINE vreal expr_or_equal(vreal found, vreal value, vreal item) {
  return if_both_valid(found, item, value == item ? (vreal)1 : found);
}

// The bitwise operators work on 64-bit two's complement, and give nodata for an operand that is no
// such integer.
typedef VECTOR(long) vlong;

#define MOST_SHIFT 62

INLINE vlong bits_of(vreal value) {
  return CONVERT(long, greater(value, -value) < (real)0x1p63f ? value : (vreal)0);
}

INLINE vreal if_both_integers(vreal a, vreal b, vreal result) {
  return CONVERT(REAL, bits_of(a)) == a && CONVERT(REAL, bits_of(b)) == b ? result : NODATA;
}

#define bitwise(a, operator, b) \
  if_both_integers(a, b, CONVERT(REAL, bits_of(a) operator bits_of(b)))
#define expr_bit_and(a, b) bitwise(a, &, b)
#define expr_bit_or(a, b) bitwise(a, |, b)
#define expr_bit_xor(a, b) bitwise(a, ^, b)
#define expr_bit_not(a) if_both_integers(a, a, -1 - (a))

// A negative count is nodata.
INLINE vreal expr_shift_right(vreal a, vreal count) {
  const vlong shifted = bits_of(a) >> bits_of(lesser(count, (vreal)(MOST_SHIFT + 1)));
  return count >= 0 ? if_both_integers(a, count, CONVERT(REAL, shifted)) : NODATA;
}

// Shifts by multiplying, so that no bit is lost at the top. A count beyond MOST_SHIFT is nodata
// too.
INLINE vreal expr_shift_left(vreal a, vreal count) {
  const vreal factor = CONVERT(REAL, (vlong)1 << bits_of(count));
  return count >= 0 && count <= MOST_SHIFT ? if_both_integers(a, count, a * factor) : NODATA;
}

INLINE vreal expr_bit(vreal a, vreal number) {
  const vreal shifted = expr_shift_right(a, number);
  return expr_bit_and(shifted, (vreal)1);
}

// In the interpreter of long formulas, the value that a field of the instruction names.
#define SLOT(field) slots[(int)step[field]]
