// The mask as written, not flipped. With `fill_missing`, nodata takes the centre's value.
INLINE void correlate(Place place, Window in, int bands, int width, int height,
                      __constant real* mask, int fill_missing, vreal* out) {
  for (int band = 0; band < bands; band++) {
    const vreal centre = load_lanes(sample_at(in, place.x, place.y, band));
    __global const real* corner = sample_at(in, place.x - width / 2, place.y - height / 2, band);
    vreal sum = 0;
    for (int row = 0; row < height; row++) {
      for (int column = 0; column < width; column++) {
        const real weight = mask[row * width + column];
        vreal sample = load_lanes(corner + row * in.pitch + column);
        if (fill_missing) {
          sample = is_missing(sample) ? centre : sample;
        }
        // An infinite sample under a weight of 0 must not become NaN.
        if (weight != 0) {
          sum = fma(sample, (vreal)weight, sum);
        }
      }
    }
    if (fill_missing) {
      sum = is_missing(centre) ? NODATA : sum;
    }
    out[band] = sum;
  }
}

INLINE void divide_and_offset(Place place, const vreal* in, int bands, real divisor, real offset,
                              vreal* out) {
  for (int band = 0; band < bands; band++) {
    out[band] = in[band] / divisor + offset;
  }
}
