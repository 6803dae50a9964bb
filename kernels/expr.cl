// The operators and functions of `expr` that OpenCL's own do not give as they are. Each is nodata
// if what it reads is.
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
