// Between a file's interleaved samples and vectors of `real`. This text is included once for each
// sample type in use, after:
//   SAMPLE                          the type
//   SAMPLE_MASK                     the signed integer type of its size
//   SAMPLE_IS_FLOAT, SAMPLE_BITS, SAMPLE_LOWEST, SAMPLE_HIGHEST
// `shape` is the left column, top row and width of the buffer's pixels.

// A buffer of samples has room for the last vector to run over its end.
INLINE void JOIN(unpack_, SAMPLE)(__global const SAMPLE* samples, int4 shape, Place place,
                                  int bands, int has_nodata, SAMPLE nodata, vreal* out) {
  __global const SAMPLE* first =
      samples + ((place.y - shape.s1) * shape.s2 + (place.x - shape.s0)) * bands;
  for (int band = 0; band < bands; band++) {
    SAMPLE lanes[LANES];
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
      lanes[lane] = first[lane * bands + band];
    }
    const VECTOR(SAMPLE) stored = load_lanes(lanes);
    out[band] = CONVERT(REAL, stored);
    if (has_nodata) {
      out[band] = CONVERT(MASK, stored == nodata) ? NODATA : out[band];
    }
  }
}

// The one rounding: to nearest, ties to even, then saturated.
INLINE VECTOR(SAMPLE) JOIN(round_to_, SAMPLE)(vreal value) {
#if SAMPLE_IS_FLOAT
  return CONVERT(SAMPLE, value);
#elif SAMPLE_BITS == 32
  return JOIN(JOIN(convert_, VECTOR(SAMPLE)), _sat)(rint(value));
#else
  // Several times faster on PoCL than a saturating conversion.
  const vreal inside = lesser(greater(value, (vreal)SAMPLE_LOWEST), (vreal)SAMPLE_HIGHEST);
  return CONVERT(SAMPLE, CONVERT(int, rint(inside)));
#endif
}

// NaN is written as `missing`. If that value is `reserved`, a valid result that rounds to it
// becomes `below` or `above` instead.
INLINE void JOIN(pack_, SAMPLE)(__global SAMPLE* samples, int4 shape, Place place, int bands,
                                SAMPLE missing, int reserved, SAMPLE below, SAMPLE above,
                                const vreal* pixels) {
  typedef VECTOR(SAMPLE) vsample;
  const int column = place.x - shape.s0;
  const int lanes_in_row = shape.s2 - column;
  __global SAMPLE* first = samples + ((place.y - shape.s1) * shape.s2 + column) * bands;
  for (int band = 0; band < bands; band++) {
    const vreal value = pixels[band];
    vsample rounded = JOIN(round_to_, SAMPLE)(value);
    if (reserved) {
      const vsample beside =
          CONVERT(SAMPLE_MASK, value < (real)missing) ? (vsample)below : (vsample)above;
      rounded = rounded == missing ? beside : rounded;
    }
    rounded = CONVERT(SAMPLE_MASK, is_missing(value)) ? (vsample)missing : rounded;

    SAMPLE lanes[LANES];
    store_lanes(rounded, lanes);
    if (LANES == 1 || lanes_in_row >= LANES) {
#pragma unroll
      for (int lane = 0; lane < LANES; lane++) {
        first[lane * bands + band] = lanes[lane];
      }
    } else {
      for (int lane = 0; lane < lanes_in_row; lane++) {
        first[lane * bands + band] = lanes[lane];
      }
    }
  }
}

#undef SAMPLE
#undef SAMPLE_MASK
#undef SAMPLE_IS_FLOAT
#undef SAMPLE_BITS
#undef SAMPLE_LOWEST
#undef SAMPLE_HIGHEST
