// The vocabulary of every kernel. The generated program defines, before this file:
//   REAL_BITS                32 or 64
//   LANES                    neighbouring pixels of a row that are computed as one vector
//   ITEM_WIDTH, ITEM_HEIGHT  the pixels that one work-item covers
//   FAST_MATH                0 or 1
//
// A stage is a function of (Place, operands, arguments, vreal* out) that fills out[band] for the
// LANES pixels that start at the place. An operand is a `const vreal*`, indexed by band, or a
// Window. Lanes past the end of a row hold anything, and are thrown away. So no lane's result may
// depend on another lane, and a loop must end whatever the lanes hold.

#if FAST_MATH
#pragma OPENCL FP_CONTRACT ON
#else
#pragma OPENCL FP_CONTRACT OFF
#endif

// Arguments that are constants at the call become constants in the body: OpenCL C's templates.
#define INLINE static inline __attribute__((always_inline))

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

#if LANES == 1
#define VECTOR(type) type
#define load_lanes(pointer) (*(pointer))
#define store_lanes(value, pointer) (*(pointer) = (value))
#define any_lane(mask) ((mask) != 0)
#else
#define VECTOR(type) JOIN(type, LANES)
#define load_lanes(pointer) JOIN(vload, LANES)(0, pointer)
#define store_lanes(value, pointer) JOIN(vstore, LANES)(value, 0, pointer)
#define any_lane(mask) any(mask)
#endif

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
// The result of a comparison. True is 1 in a scalar and -1 in a vector, so test it with `?:`.
typedef VECTOR(MASK) vmask;

#define NODATA ((vreal)NAN)

// These compile to one instruction each, which PoCL's isnan, fmin and fmax do not.
#define is_missing(value) ((value) != (value))

INLINE vreal lesser(vreal a, vreal b) {
  return a < b ? a : b;
}

INLINE vreal greater(vreal a, vreal b) {
  return a > b ? a : b;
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

INLINE vreal lane_columns(Place place) {
  real columns[LANES];
  for (int lane = 0; lane < LANES; lane++) {
    columns[lane] = place.x + lane;
  }
  return load_lanes(columns);
}

// Part of an image, a plane for each band. It holds all that the operation asked for, beyond the
// image's edges too, and its rows are padded for the last vector. So loops need no bounds checks.
typedef struct {
  __global real* samples;
  int left;
  int top;
  int pitch;
  int plane;
} Window;

INLINE Window window_on(__global real* samples, int4 shape) {
  const Window window = {samples, shape.s0, shape.s1, shape.s2, shape.s3};
  return window;
}

INLINE __global real* sample_at(Window window, int x, int y, int band) {
  const int index = band * window.plane + (y - window.top) * window.pitch + (x - window.left);
  return window.samples + index;
}

INLINE void load_pixels(Window window, Place place, int bands, vreal* out) {
  for (int band = 0; band < bands; band++) {
    out[band] = load_lanes(sample_at(window, place.x, place.y, band));
  }
}

INLINE void store_pixels(Window window, Place place, int bands, const vreal* pixels) {
  for (int band = 0; band < bands; band++) {
    store_lanes(pixels[band], sample_at(window, place.x, place.y, band));
  }
}

typedef struct {
  int left;
  int top;
  int right;
  int bottom;
} Bounds;

// This work-item's share of a launch's x, y, width and height. It is empty in the grid's padding.
INLINE Bounds item_bounds(int4 area) {
  Bounds item;
  item.left = area.s0 + (int)get_global_id(0) * ITEM_WIDTH;
  item.top = area.s1 + (int)get_global_id(1) * ITEM_HEIGHT;
  item.right = min(item.left + ITEM_WIDTH, area.s0 + area.s2);
  item.bottom = min(item.top + ITEM_HEIGHT, area.s1 + area.s3);
  return item;
}
