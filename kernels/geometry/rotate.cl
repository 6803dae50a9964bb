// Positions in the operand are fixed point, in units of 2^-37 pixels. So they are as precise in the
// corner of the largest image as in its middle, and the host can compute exactly the same ones.
#define PLACE_BITS 37

typedef struct {
  long x;
  long y;
} FinePlace;

// `across` and `down` are twice the distances from the centre. x is -1 outside the operand.
INLINE FinePlace fine_source(int across, int down, long cosine, long sine, int width, int height) {
  const long half_width = (long)(width - 1) << (PLACE_BITS - 1);
  const long half_height = (long)(height - 1) << (PLACE_BITS - 1);
  FinePlace source = {across * cosine + down * sine + half_width,
                      down * cosine - across * sine + half_height};
  if (source.x < 0 || source.y < 0 || source.x > 2 * half_width || source.y > 2 * half_height) {
    source.x = -1;
  }
  return source;
}

INLINE real fraction_of(long fine) {
  return (int)(fine >> (PLACE_BITS - 30) & ((1 << 30) - 1)) * (real)0x1p-30f;
}

INLINE real bilinear_sample(Window in, FinePlace source, int band, int width, int height) {
  const int left = (int)(source.x >> PLACE_BITS);
  const int top = (int)(source.y >> PLACE_BITS);
  const int right = left + (left + 1 < width);
  const int bottom = top + (top + 1 < height);
  const real across = fraction_of(source.x);
  const real down = fraction_of(source.y);
  const real upper = (1 - across) * sample_for_lane(in, left, top, band) +
                     across * sample_for_lane(in, right, top, band);
  const real lower = (1 - across) * sample_for_lane(in, left, bottom, band) +
                     across * sample_for_lane(in, right, bottom, band);
  return (1 - down) * upper + down * lower;
}

INLINE real nearest_sample(Window in, FinePlace source, int band) {
  const long half_pixel = (long)1 << (PLACE_BITS - 1);
  return sample_for_lane(in, (int)((source.x + half_pixel) >> PLACE_BITS),
                         (int)((source.y + half_pixel) >> PLACE_BITS), band);
}

// The cosine and the sine count in 2^-36, and each comes in two parts.
INLINE void rotate_freely(Place place, Window in, int bands, int interpolates,
                          int corners_are_missing, int cosine_high, int cosine_low, int sine_high,
                          int sine_low, int from_width, int from_height, int to_width,
                          int to_height, vreal* out) {
  const long cosine = (long)cosine_high * 65536 + cosine_low;
  const long sine = (long)sine_high * 65536 + sine_low;
  FOR_BANDS(bands) {
    RealLanes samples;
#pragma unroll 1
    for (int lane = 0; lane < LANES; lane++) {
      const FinePlace source =
          fine_source(2 * (place.x + lane) - (to_width - 1), 2 * place.y - (to_height - 1), cosine,
                      sine, from_width, from_height);
      if (source.x < 0) {
        samples.lane[lane] = corners_are_missing ? NAN : 0;
      } else {
        samples.lane[lane] = interpolates
                                 ? bilinear_sample(in, source, band, from_width, from_height)
                                 : nearest_sample(in, source, band);
      }
    }
    out[band] = samples.all;
  }
}
