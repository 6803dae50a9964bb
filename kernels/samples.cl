// Between a file's interleaved samples and vectors of `real`. This text is included once for each
// sample type in use, after:
//   SAMPLE                          the type
//   SAMPLE_MASK                     the signed integer type of its size
//   SAMPLE_IS_FLOAT, SAMPLE_BITS, SAMPLE_LOWEST, SAMPLE_HIGHEST
// `shape` is the left column, top row and width of the buffer's pixels.

typedef VECTOR(SAMPLE) JOIN(loose_, SAMPLE) __attribute__((aligned(SAMPLE_BITS / 8)));

// A buffer of samples has room for the last vector to run over its end. Samples from `nodata_low`
// to `nodata_high` are missing, but in the alpha band only where all other bands are.
INLINE void JOIN(unpack_, SAMPLE)(__global const SAMPLE* samples, int4 shape, Place place,
                                  int bands, int has_nodata, SAMPLE nodata_low, SAMPLE nodata_high,
                                  int alpha_band, vreal* out) {
  __global const SAMPLE* first = samples + stored_index(shape, place, bands);
  FOR_BANDS(bands) {
    LANES_OF(SAMPLE) stored;
    if (bands <= FEW_BANDS) {
      stored.all = ((__global const JOIN(loose_, SAMPLE)*)first)[band];
    } else {
#pragma unroll
      for (int lane = 0; lane < LANES; lane++) {
        stored.lane[lane] = first[lane * bands + band];
      }
    }
    out[band] = CONVERT(REAL, stored.all);
    if (has_nodata) {
      const VECTOR(SAMPLE_MASK) is_nodata =
          nodata_low == nodata_high ? stored.all == nodata_low
                                    : (stored.all >= nodata_low) & (stored.all <= nodata_high);
      out[band] = CONVERT(MASK, is_nodata) ? NODATA : out[band];
    }
  }
  separate_bands(bands, out);
  if (has_nodata && alpha_band >= 0) {
    const vreal alpha = is_missing(out[alpha_band]) ? (vreal)(real)nodata_low : out[alpha_band];
    FOR_BANDS(bands) {
      out[alpha_band] = is_missing(out[band]) ? out[alpha_band] : alpha;
    }
  }
}

// The only rounding of a result: to nearest, ties to even, then saturated. With `is_exact`, the
// value is known to be a sample already.
INLINE VECTOR(SAMPLE) JOIN(round_to_, SAMPLE)(vreal value, int is_exact) {
#if SAMPLE_IS_FLOAT
  return CONVERT(SAMPLE, value);
#elif SAMPLE_BITS == 32
  return JOIN(JOIN(convert_, VECTOR(SAMPLE)), _sat)(rint(value));
#else
  // Several times faster on PoCL than a saturating conversion.
  const vreal inside = lesser(greater(value, (vreal)SAMPLE_LOWEST), (vreal)SAMPLE_HIGHEST);
  return CONVERT(SAMPLE, CONVERT(int, is_exact ? value : nearest_whole(inside)));
#endif
}

// NaN is written as `missing`. If that value is `reserved`, a valid result that rounds to it
// becomes `below` or `above` instead, except in the lanes where `is_alpha` holds.
INLINE VECTOR(SAMPLE)
    JOIN(sample_of_, SAMPLE)(vreal value, int is_exact, SAMPLE missing, int reserved, vint is_alpha,
                             SAMPLE below, SAMPLE above) {
  typedef VECTOR(SAMPLE) vsample;
  vsample rounded = JOIN(round_to_, SAMPLE)(value, is_exact);
  if (reserved) {
    const vsample beside =
        CONVERT(SAMPLE_MASK, value < (real)missing) ? (vsample)below : (vsample)above;
    const vsample moved = rounded == missing ? beside : rounded;
    rounded = CONVERT(SAMPLE_MASK, is_alpha) ? rounded : moved;
  }
  if (is_exact) {
    return rounded;
  }
  return CONVERT(SAMPLE_MASK, is_missing(value)) ? (vsample)missing : rounded;
}

#define PACKING_PARAMETERS \
  int bands, int is_exact, SAMPLE missing, int reserved, SAMPLE below, SAMPLE above, int alpha_band

// Stores one vector of pixels as samples, up to the column `right`. It may overwrite `pixels`.
INLINE void JOIN(pack_, SAMPLE)(__global SAMPLE* samples, int4 shape, Place place, int right,
                                PACKING_PARAMETERS, vreal* pixels) {
  const int busy_lanes = LANES == 1 ? 1 : min(right - place.x, LANES);
  __global SAMPLE* first = samples + stored_index(shape, place, bands);
  interleave_bands(bands, pixels);
  VECTOR(SAMPLE) rounded[FEW_BANDS];
  FOR_BANDS(bands) {
    const vint own_bands = bands > FEW_BANDS ? (vint)band : (band * LANES + lane_numbers()) % bands;
    const LANES_OF(SAMPLE) stored = {JOIN(sample_of_, SAMPLE)(
        pixels[band], is_exact, missing, reserved, own_bands == alpha_band, below, above)};
    if (bands > FEW_BANDS) {
      for (int lane = 0; lane < busy_lanes; lane++) {
        first[lane * bands + band] = stored.lane[lane];
      }
    } else {
      rounded[band] = stored.all;
    }
  }
  if (bands <= FEW_BANDS && busy_lanes == LANES) {
    FOR_BANDS(bands) {
      ((__global JOIN(loose_, SAMPLE)*)first)[band] = rounded[band];
    }
  } else if (bands <= FEW_BANDS) {
    // Only the end of a row goes through memory, so other vectors stay in their registers.
    union {
      VECTOR(SAMPLE) vectors[FEW_BANDS];
      SAMPLE samples[FEW_BANDS * LANES];
    } end;
    FOR_BANDS(bands) {
      end.vectors[band] = rounded[band];
    }
#pragma unroll 1
    for (int index = 0; index < LANES * bands; index++) {
      if (index < busy_lanes * bands) {
        first[index] = end.samples[index];
      }
    }
  }
}

// Stores one vector of each band's table: see tabulation.cl.
INLINE void JOIN(pack_entries_, SAMPLE)(SAMPLE tables[][UCHAR_VALUES], int first,
                                        PACKING_PARAMETERS, const vreal* results) {
  FOR_BANDS(bands) {
    *(JOIN(loose_, SAMPLE)*)&tables[band][first] = JOIN(sample_of_, SAMPLE)(
        results[band], is_exact, missing, reserved, (vint)band == alpha_band, below, above);
  }
}

// Replaces each stored sample of a run of pixels by its entry in its band's table.
INLINE void JOIN(translate_to_, SAMPLE)(SAMPLE tables[][UCHAR_VALUES], __global const uchar* from,
                                        int pixels, int bands, __global SAMPLE* to) {
#pragma unroll 4
  for (sample_distance pixel = 0; pixel < pixels; pixel++) {
    FOR_BANDS(bands) {
      to[pixel * bands + band] = tables[band][from[pixel * bands + band]];
    }
  }
}

#undef SAMPLE
#undef SAMPLE_MASK
#undef SAMPLE_IS_FLOAT
#undef SAMPLE_BITS
#undef SAMPLE_LOWEST
#undef SAMPLE_HIGHEST
