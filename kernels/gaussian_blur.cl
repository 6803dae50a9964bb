// One axis of a blur. weights[distance] serves both sides of the centre.
INLINE void blur_axis(Place place, Window in, int bands, int vertical, int radius,
                      __constant real* weights, vreal* out) {
  const int step = vertical ? in.pitch : 1;
  for (int band = 0; band < bands; band++) {
    __global const real* centre = sample_at(in, place.x, place.y, band);
    __global const real* before = centre - radius * step;
    __global const real* after = centre + radius * step;
    // The smallest terms come first, so that they are not lost beside the sum.
    vreal sum = 0;
    for (int distance = radius; distance > 0; distance--) {
      sum = fma(load_lanes(before) + load_lanes(after), (vreal)weights[distance], sum);
      before += step;
      after -= step;
    }
    out[band] = fma(load_lanes(centre), (vreal)weights[0], sum);
  }
}
