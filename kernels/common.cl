// The vocabulary of every kernel. The generated program defines, before this file:
//   REAL_BITS                32 or 64
//   LANES                    neighbouring pixels of a row that are computed as one vector
//   ITEM_WIDTH, ITEM_HEIGHT  the pixels that one work-item usually covers
//   FAST_MATH                0 or 1
//   FOR_WINDOW_TYPES         see typed_windows.cl
//
// A stage is a function of (Place, operands, arguments, vreal* out) that fills out[band] for the
// LANES pixels that start at the place. An operand is a `const vreal*`, indexed by band, or a
// window. Lanes past the end of a row hold anything, and are thrown away. So no lane's result may
// depend on another lane, and a loop must end whatever the lanes hold.

#if FAST_MATH
#pragma OPENCL FP_CONTRACT ON
#else
#pragma OPENCL FP_CONTRACT OFF
#endif

// Arguments that are constants at the call become constants in the body: OpenCL C's templates.
#define INLINE static inline __attribute__((always_inline))

// Qualifies the function that computes a work-item's pixels, or one of its strips. On a CPU it is
// not inlined. PoCL would give every item of a work-group its own copy of the function's arrays,
// all on one stack, and its loops over the items would take registers from the loops over the
// pixels.
#if LANES == 1
#define ITEM_FUNCTION INLINE
#else
#define ITEM_FUNCTION static __attribute__((noinline))
#endif

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

#if LANES == 1
#define VECTOR(type) type
#else
#define VECTOR(type) JOIN(type, LANES)
#endif

// A tally of true conditions counts downwards, since true is -1 in a vector and Oclgrind 21.10
// negates that to 255.
#if LANES == 1
#define tally_of(holds) (-(holds))
#else
#define tally_of(holds) (holds)
#endif

// A vector whose lanes can be indexed.
#define LANES_OF(type) \
  union {              \
    VECTOR(type) all;  \
    type lane[LANES];  \
  }

// Prefetches, since a CPU does not predict a walk down a column. PoCL's own prefetch does nothing.
#if LANES > 1 && (defined(__x86_64__) || defined(__aarch64__))
#define expect_to_use(pointer) __builtin_prefetch((const void*)(size_t)(pointer))
#else
#define expect_to_use(pointer)
#endif

// A loop over `band`. With few bands it is unrolled, so that pixels stay in registers.
#define FEW_BANDS 4
#define FOR_BANDS(bands) _Pragma("unroll 4") for (int band = 0; band < (bands); band++)

// The entries of a table that an 8-bit sample indexes.
#define UCHAR_VALUES 256

#define CONVERT(type, value) JOIN(convert_, VECTOR(type))(value)

#if REAL_BITS == 64
#define REAL double
#define MASK long
#else
#define REAL float
#define MASK int
#endif

typedef REAL real;
typedef VECTOR(REAL) vreal;
typedef VECTOR(int) vint;
typedef JOIN(REAL, 4) real4;
// The result of a comparison. True is 1 in a scalar and -1 in a vector, so test it with `?:`.
typedef VECTOR(MASK) vmask;

// A distance between samples of one buffer. It fits an int, but a CPU would widen that for every
// access rather than step a pointer.
#if LANES == 1
typedef int sample_distance;
#else
typedef ptrdiff_t sample_distance;
#endif

typedef LANES_OF(REAL) RealLanes;
typedef LANES_OF(int) IntLanes;

// A vector that is aligned only as one lane is. PoCL's vload and vstore would move it in pieces.
typedef vreal loose_real __attribute__((aligned(REAL_BITS / 8)));

#define load_lanes(pointer) (*(__global const loose_real*)(pointer))
#define store_lanes(value, pointer) (*(__global loose_real*)(pointer) = (value))

#define NODATA ((vreal)NAN)

// is_missing, lesser and greater compile to one instruction each, which PoCL's isnan, fmin and fmax
// do not.
#define is_missing(value) ((value) != (value))

INLINE vreal lesser(vreal a, vreal b) {
  return a < b ? a : b;
}

INLINE vreal greater(vreal a, vreal b) {
  return a > b ? a : b;
}

// PoCL's any() branches on each pair of lanes.
INLINE int any_lane(vmask mask) {
  const LANES_OF(MASK) lanes = {mask};
  MASK bits = 0;
#pragma unroll
  for (int lane = 0; lane < LANES; lane++) {
    bits |= lanes.lane[lane];
  }
  return bits != 0;
}

// Rounds to nearest, ties to even, for a magnitude below 2^22. PoCL's rint takes a dozen
// instructions.
INLINE vreal nearest_whole(vreal value) {
  const real without_fraction = 3 * (real)((MASK)1 << (REAL_BITS == 64 ? 51 : 22));
  return (value + without_fraction) - without_fraction;
}

// The first lane's column and row in the whole image.
typedef struct {
  int x;
  int y;
} Place;

INLINE Place place_at(int x, int y) {
  const Place place = {x, y};
  return place;
}

INLINE vint lane_numbers(void) {
  IntLanes numbers;
#pragma unroll
  for (int lane = 0; lane < LANES; lane++) {
    numbers.lane[lane] = lane;
  }
  return numbers.all;
}

INLINE vreal lane_columns(Place place) {
  return CONVERT(REAL, place.x + lane_numbers());
}

// Part of an image, with a band buffer for each band. It holds all that the operation asked for,
// beyond the image's edges too, and its rows are padded for the last vector. So loops need no
// bounds checks.
typedef struct {
  __global real* samples;
  int left;
  int top;
  int pitch;
  int band_stride;
} Window;

INLINE Window window_on(__global real* samples, int4 shape) {
  const Window window = {samples, shape.s0, shape.s1, shape.s2, shape.s3};
  return window;
}

INLINE __global real* sample_at(Window window, int x, int y, int band) {
  return window.samples +
         (band * (sample_distance)window.band_stride +
          ((sample_distance)y - window.top) * window.pitch + ((sample_distance)x - window.left));
}

// Reads one lane's sample safely: an idle lane's position may be outside the window.
INLINE real sample_for_lane(Window window, int x, int y, int band) {
  const int index = (y - window.top) * window.pitch + (x - window.left);
  return window
      .samples[band * window.band_stride + (index >= 0 && index < window.band_stride ? index : 0)];
}

INLINE void load_pixels(Window window, Place place, int bands, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = load_lanes(sample_at(window, place.x, place.y, band));
  }
}

INLINE void store_pixels(Window window, Place place, int bands, const vreal* pixels) {
  FOR_BANDS(bands) {
    store_lanes(pixels[band], sample_at(window, place.x, place.y, band));
  }
}

typedef struct {
  int left;
  int top;
  int right;
  int bottom;
} Bounds;

// A work-item's column and row in the grid of a launch.
INLINE int2 own_cell(void) {
  return (int2)((int)get_global_id(0), (int)get_global_id(1));
}

// Returns the pixels that one work-item covers of a launch's `area` (x, y, width and height). They
// are empty in the grid's padding.
INLINE Bounds item_bounds(int4 area, int2 cell, int width, int height) {
  Bounds item;
  item.left = area.s0 + cell.x * width;
  item.top = area.s1 + cell.y * height;
  item.right = min(item.left + width, area.s0 + area.s2);
  item.bottom = min(item.top + height, area.s1 + area.s3);
  return item;
}
