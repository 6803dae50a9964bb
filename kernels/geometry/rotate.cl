#include "typed_windows.cl"

// Positions in the operand are fixed point, in units of 2^-37 pixels. So they are as precise in the
// corner of the largest image as in its middle, and the host can compute exactly the same ones.
#define PLACE_BITS 37

typedef VECTOR(long) vlong;

typedef struct {
  vlong x;
  vlong y;
  vmask is_inside;
} FinePlaces;

// `across` and `down` are twice the first lane's distances from the centre.
INLINE FinePlaces fine_sources(int across, int down, long cosine, long sine, int width,
                               int height) {
  const long half_width = (long)(width - 1) << (PLACE_BITS - 1);
  const long half_height = (long)(height - 1) << (PLACE_BITS - 1);
  const vlong steps = CONVERT(long, 2 * lane_numbers());
  FinePlaces sources;
  sources.x = (across * cosine + down * sine + half_width) + steps * cosine;
  sources.y = (down * cosine - across * sine + half_height) - steps * sine;
  // The sign bit is set if the distance to any of the four sides is negative.
  const vlong signs =
      sources.x | sources.y | (2 * half_width - sources.x) | (2 * half_height - sources.y);
  sources.is_inside = CONVERT(MASK, signs >= 0);
  return sources;
}

INLINE vint pixel_of(vlong fine) {
  return CONVERT(int, fine >> PLACE_BITS);
}

INLINE vreal fraction_of(vlong fine) {
  return CONVERT(REAL, CONVERT(int, fine >> (PLACE_BITS - 30)) & ((1 << 30) - 1)) * (real)0x1p-30f;
}

// Interpolates between the pixels at `left` and `right` of one row, for up to FEW_BANDS bands.
INLINE void sample_row(TypedWindow in, vint left, vint right, vint row, vreal across,
                       int first_band, int bands, vreal* out) {
  vreal next[FEW_BANDS];
  gather_bands(in, left, row, first_band, bands, out);
  gather_bands(in, right, row, first_band, bands, next);
  FOR_BANDS(bands) {
    out[band] = (1 - across) * out[band] + across * next[band];
  }
}

INLINE void sample_bilinearly(TypedWindow in, FinePlaces sources, int bands, int width, int height,
                              vreal* out) {
  const vint left = pixel_of(sources.x);
  const vint top = pixel_of(sources.y);
  const vint right = min(left + 1, (vint)(width - 1));
  const vint bottom = min(top + 1, (vint)(height - 1));
  const vreal across = fraction_of(sources.x);
  const vreal down = fraction_of(sources.y);
  const int together = bands_in_group(bands);
  FOR_GROUPS_OF_BANDS(bands, together) {
    vreal upper[FEW_BANDS];
    vreal lower[FEW_BANDS];
    sample_row(in, left, right, top, across, first, together, upper);
    sample_row(in, left, right, bottom, across, first, together, lower);
    FOR_BANDS(together) {
      out[first + band] = (1 - down) * upper[band] + down * lower[band];
    }
  }
}

// The cosine and the sine count in 2^-36, and each comes in two parts.
INLINE void rotate_freely(Place place, TypedWindow in, int bands, int interpolates,
                          int corners_are_missing, int cosine_high, int cosine_low, int sine_high,
                          int sine_low, int from_width, int from_height, int to_width,
                          int to_height, vreal* out) {
  const long cosine = (long)cosine_high * 65536 + cosine_low;
  const long sine = (long)sine_high * 65536 + sine_low;
  const FinePlaces sources =
      fine_sources(2 * place.x - (to_width - 1), 2 * place.y - (to_height - 1), cosine, sine,
                   from_width, from_height);
  const vreal corner = corners_are_missing ? NODATA : (vreal)0;
  if (!any_lane(sources.is_inside)) {
    FOR_BANDS(bands) {
      out[band] = corner;
    }
    return;
  }
  if (interpolates) {
    sample_bilinearly(in, sources, bands, from_width, from_height, out);
  } else {
    const long half_pixel = (long)1 << (PLACE_BITS - 1);
    gather_pixels(in, pixel_of(sources.x + half_pixel), pixel_of(sources.y + half_pixel), bands,
                  out);
  }
  FOR_BANDS(bands) {
    out[band] = sources.is_inside ? out[band] : corner;
  }
}
