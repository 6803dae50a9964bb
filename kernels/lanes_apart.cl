// Safe forms of the OpenCL functions whose vector forms, in PoCL 3.1, let one lane spoil another.
// Next to a NaN, pow of doubles is wrong and fmod of doubles never returns. Next to a huge angle, a
// small angle's sine is wrong.

#if LANES > 1 && REAL_BITS == 64

#define DEFINE_APART(function)                                          \
  INLINE vreal function##_apart(vreal a, vreal b) {                     \
    RealLanes first = {a};                                              \
    const RealLanes second = {b};                                       \
    for (int lane = 0; lane < LANES; lane++) {                          \
      first.lane[lane] = function(first.lane[lane], second.lane[lane]); \
    }                                                                   \
    return first.all;                                                   \
  }

DEFINE_APART(pow)
DEFINE_APART(fmod)

#else

#define pow_apart pow
#define fmod_apart fmod

#endif

#if LANES > 1 && REAL_BITS == 32

// PoCL reduces larger angles by another method.
#define is_modest_angle(angle) (fabs(angle) < 0x1p23f)

#define DEFINE_ANGLES_APART(function)                            \
  INLINE vreal function##_apart(vreal angle) {                   \
    const vmask is_modest = is_modest_angle(angle);              \
    RealLanes result = {function(is_modest ? angle : (vreal)0)}; \
    if (!all(is_modest)) {                                       \
      const RealLanes angles = {angle};                          \
      for (int lane = 0; lane < LANES; lane++) {                 \
        if (!is_modest_angle(angles.lane[lane])) {               \
          result.lane[lane] = function(angles.lane[lane]);       \
        }                                                        \
      }                                                          \
    }                                                            \
    return result.all;                                           \
  }

DEFINE_ANGLES_APART(sin)
DEFINE_ANGLES_APART(cos)
DEFINE_ANGLES_APART(tan)

#else

#define sin_apart sin
#define cos_apart cos
#define tan_apart tan

#endif
