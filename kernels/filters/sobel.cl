INLINE vreal sobel_sample(Place place, Window in, int band, int dx, int dy, int may_be_missing) {
  const vreal sample = load_lanes(sample_at(in, place.x + dx, place.y + dy, band));
  if (!may_be_missing) {
    return sample;
  }
  return is_missing(sample) ? load_lanes(sample_at(in, place.x, place.y, band)) : sample;
}

// Differences come first, so that a slight slope at a high level is not rounded away.
INLINE vreal sobel_difference(Place place, Window in, int band, int dx, int dy,
                              int may_be_missing) {
  vreal sum = 0;
#pragma unroll
  for (int side = -1; side <= 1; side++) {
    const Place beside = place_at(side * dy, side * dx);
    const vreal ahead = sobel_sample(place, in, band, beside.x + dx, beside.y + dy, may_be_missing);
    const vreal behind =
        sobel_sample(place, in, band, beside.x - dx, beside.y - dy, may_be_missing);
    sum += (ahead - behind) * (side == 0 ? 2 : 1);
  }
  return sum;
}

// PoCL's hypot is slow. A power of two keeps the squares within the type's range.
INLINE vreal gradient_length(vreal x, vreal y) {
  const real large = REAL_BITS == 64 ? (real)0x1p120f * 0x1p120f * 0x1p120f * 0x1p120f : 0x1p60f;
  const real factor = REAL_BITS == 64 ? large * 0x1p120f : 0x1p90f;
  const vreal longer = greater(greater(x, -x), greater(y, -y));
  const vreal growth = longer < 1 / large ? (vreal)factor : (vreal)1;
  const vreal scale = longer > large ? (vreal)(1 / factor) : growth;
  return sqrt((x * scale) * (x * scale) + (y * scale) * (y * scale)) / scale;
}

INLINE void sobel(Place place, Window in, int bands, int alpha_band, int may_be_missing,
                  vreal* out) {
  FOR_BANDS(bands) {
    const vreal centre = load_lanes(sample_at(in, place.x, place.y, band));
    const vreal slope = gradient_length(sobel_difference(place, in, band, 1, 0, may_be_missing),
                                        sobel_difference(place, in, band, 0, 1, may_be_missing));
    const vreal result = is_missing(centre) ? NODATA : slope;
    out[band] = band == alpha_band ? centre : result;
  }
}
