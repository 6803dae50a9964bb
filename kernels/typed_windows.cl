// Windows whose samples need not be `real`: see graph::BufferFormat. A TypedWindow shows either
// band buffers of any type, or the interleaved samples of an upload. Its type and its format are
// constants at the call, so each function compiles to one of its branches.
//
// FOR_WINDOW_TYPES(APPLY) applies a macro to each type that the program's windows have, besides
// `real`.
#include "interleaving.cl"

enum {
  TYPE_real,
  TYPE_uchar,
  TYPE_char,
  TYPE_ushort,
  TYPE_short,
  TYPE_uint,
  TYPE_int,
  TYPE_float,
  TYPE_double
};

// `T_lanes` is a vector of type T that is aligned only as one lane is.
#define DEFINE_LANES(T) typedef VECTOR(T) T##_lanes __attribute__((aligned(sizeof(T))));
FOR_WINDOW_TYPES(DEFINE_LANES)
typedef loose_real real_lanes;

typedef struct {
  __global void* samples;
  int type;
  int left;
  int top;
  int pitch;   // In pixels.
  int pixels;  // The pitch times the rows.
  int pixel_step;
  int band_step;
} TypedWindow;

INLINE TypedWindow typed_window(__global void* samples, int4 shape, int type) {
  const TypedWindow window = {samples, type, shape.s0, shape.s1, shape.s2, shape.s3, 1, shape.s3};
  return window;
}

// An upload has at most FEW_BANDS bands here. Its rows have no padding, but its end has.
INLINE TypedWindow stored_window(__global void* samples, int4 shape, int type, int bands) {
  const TypedWindow window = {samples, type, shape.s0, shape.s1, shape.s2, shape.s2 * shape.s3,
                              bands,   1};
  return window;
}

INLINE int holds_short_integers(TypedWindow window) {
  return window.type >= TYPE_uchar && window.type <= TYPE_short;
}

// A loop over the `first` band of each group, for work that keeps an array of FEW_BANDS vectors.
// Few bands are one group, and otherwise each band is a group.
#define bands_in_group(bands) ((bands) <= FEW_BANDS ? (bands) : 1)
#define FOR_GROUPS_OF_BANDS(bands, together) \
  _Pragma("unroll 4") for (int first = 0; first < (bands); first += (together))

INLINE sample_distance band_offset(TypedWindow window, int band) {
  return band * (sample_distance)window.band_step;
}

INLINE sample_distance sample_index(TypedWindow window, int x, int y, int band) {
  const sample_distance pixel =
      ((sample_distance)y - window.top) * window.pitch + ((sample_distance)x - window.left);
  return pixel * window.pixel_step + band_offset(window, band);
}

#define sample_in(window, T, index) ((__global T*)(window).samples)[index]
#define lanes_in(window, T, index) (*(__global T##_lanes*)&sample_in(window, T, index))

INLINE real read_sample(TypedWindow window, sample_distance index) {
#define READ_SAMPLE(T)                  \
  if (window.type == TYPE_##T) {        \
    return sample_in(window, T, index); \
  }
  FOR_WINDOW_TYPES(READ_SAMPLE)
  return sample_in(window, real, index);
}

INLINE vreal read_lanes(TypedWindow window, sample_distance index) {
#define READ_LANES(T)                                 \
  if (window.type == TYPE_##T) {                      \
    return CONVERT(REAL, lanes_in(window, T, index)); \
  }
  FOR_WINDOW_TYPES(READ_LANES)
  return lanes_in(window, real, index);
}

// The next two functions write whole numbers of the window's type, unless that is `real`.

INLINE void write_sample(TypedWindow window, sample_distance index, real value) {
#define WRITE_SAMPLE(T)                     \
  if (window.type == TYPE_##T) {            \
    sample_in(window, T, index) = (T)value; \
    return;                                 \
  }
  FOR_WINDOW_TYPES(WRITE_SAMPLE)
  sample_in(window, real, index) = value;
}

INLINE void write_lanes(TypedWindow window, sample_distance index, vreal values) {
#define WRITE_LANES(T)                                             \
  if (window.type == TYPE_##T) {                                   \
    lanes_in(window, T, index) = CONVERT(T, CONVERT(int, values)); \
    return;                                                        \
  }
  FOR_WINDOW_TYPES(WRITE_LANES)
  lanes_in(window, real, index) = values;
}

// Reads a vector of pixels, but leaves interleaved samples as they lie. Work that treats all
// samples alike can thus read many vectors, and call sort_into_bands() only for its result.
INLINE vreal read_unsorted(TypedWindow window, Place place, int vector) {
  const sample_distance step = window.pixel_step > 1 ? LANES : window.band_step;
  return read_lanes(window, sample_index(window, place.x, place.y, 0) + vector * step);
}

INLINE void sort_into_bands(TypedWindow window, vreal* vectors) {
  separate_bands(window.pixel_step, vectors);
}

INLINE void read_pixels(TypedWindow window, Place place, int bands, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = read_unsorted(window, place, band);
  }
  sort_into_bands(window, out);
}

// The window must have band buffers.
INLINE void write_pixels(TypedWindow window, Place place, int bands, const vreal* pixels) {
  FOR_BANDS(bands) {
    write_lanes(window, sample_index(window, place.x, place.y, band), pixels[band]);
  }
}

// A pixel of up to four bytes takes one load, which may run over into the next pixel.
INLINE void gather_bytes(TypedWindow window, vint indices, int bands, vreal* out) {
  typedef uint loose_word __attribute__((aligned(1)));
  const IntLanes firsts = {indices};
  IntLanes words;
#pragma unroll
  for (int lane = 0; lane < LANES; lane++) {
    words.lane[lane] = *(__global loose_word*)&sample_in(window, uchar, firsts.lane[lane]);
  }
  FOR_BANDS(bands) {
#ifdef __ENDIAN_LITTLE__
    out[band] = CONVERT(REAL, (words.all >> 8 * band) & 255);
#else
    out[band] = CONVERT(REAL, (words.all >> 8 * (3 - band)) & 255);
#endif
  }
}

// Reads some bands of each lane's pixel from a place of its own, which for an idle lane may be
// outside the window.
INLINE void gather_bands(TypedWindow window, vint x, vint y, int first_band, int bands,
                         vreal* out) {
  const vint pixels = (y - window.top) * window.pitch + (x - window.left);
  const vint indices = (pixels >= 0 && pixels < window.pixels ? pixels : 0) * window.pixel_step;
  if (window.type == TYPE_uchar && window.pixel_step > 1) {
    gather_bytes(window, indices + first_band, bands, out);
    return;
  }
  const IntLanes firsts = {indices};
  FOR_BANDS(bands) {
    RealLanes gathered;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
      gathered.lane[lane] =
          read_sample(window, firsts.lane[lane] + band_offset(window, first_band + band));
    }
    out[band] = gathered.all;
  }
}

INLINE void gather_pixels(TypedWindow window, vint x, vint y, int bands, vreal* out) {
  gather_bands(window, x, y, 0, bands, out);
}
