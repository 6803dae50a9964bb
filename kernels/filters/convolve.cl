INLINE void add_weighted(Place place, Window in, int bands, int dx, int dy, real weight,
                         int fill_missing, vreal* sums) {
  // An infinite sample under a weight of 0 must not become NaN.
  if (weight == 0) {
    return;
  }
  FOR_BANDS(bands) {
    vreal sample = load_lanes(sample_at(in, place.x + dx, place.y + dy, band));
    if (fill_missing) {
      sample = is_missing(sample) ? load_lanes(sample_at(in, place.x, place.y, band)) : sample;
    }
    sums[band] = fma(sample, (vreal)weight, sums[band]);
  }
}

// Applies the mask as written, not flipped. With `fill_missing`, nodata takes the centre's value.
INLINE void correlate(Place place, Window in, int bands, int width, int height,
                      __constant real* mask, int fill_missing, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = 0;
  }
  // Unrolling a larger mask would cost PoCL more time and memory than it is worth.
  if (width * height <= 9) {
#pragma unroll
    for (int index = 0; index < width * height; index++) {
      add_weighted(place, in, bands, index % width - width / 2, index / width - height / 2,
                   mask[index], fill_missing, out);
    }
  } else {
    for (int row = 0; row < height; row++) {
      for (int column = 0; column < width; column++) {
        add_weighted(place, in, bands, column - width / 2, row - height / 2,
                     mask[row * width + column], fill_missing, out);
      }
    }
  }
  if (fill_missing) {
    FOR_BANDS(bands) {
      const vreal centre = load_lanes(sample_at(in, place.x, place.y, band));
      out[band] = is_missing(centre) ? NODATA : out[band];
    }
  }
}

INLINE void divide_and_offset(Place place, const vreal* in, int bands, real divisor, real offset,
                              vreal* out) {
  FOR_BANDS(bands) {
    out[band] = in[band] / divisor + offset;
  }
}
