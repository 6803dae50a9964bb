// One program serves this many radii, from `least_radius` up.
#define RADII_PER_PROGRAM 4

// One axis of a narrow blur. weights[distance] serves both sides of the centre. The bands' sums are
// interleaved, so that a CPU need not finish one before it starts the next.
INLINE void blur_axis(Place place, Window in, int bands, int vertical, int radius, int least_radius,
                      const real* weights, vreal* out) {
  const int step = vertical ? in.pitch : 1;
  FOR_BANDS(bands) {
    out[band] = 0;
  }
  // The smallest terms come first, so that they are not lost beside the sum.
#pragma unroll
  for (int distance = least_radius + RADII_PER_PROGRAM - 1; distance > 0; distance--) {
    // The first test is decided when the program is compiled, so only the outer taps branch.
    if (distance <= least_radius || distance <= radius) {
      FOR_BANDS(bands) {
        __global const real* centre = sample_at(in, place.x, place.y, band);
        const vreal pair =
            load_lanes(centre - distance * step) + load_lanes(centre + distance * step);
        out[band] = fma(pair, (vreal)weights[distance], out[band]);
      }
    }
  }
  FOR_BANDS(bands) {
    const vreal centre = load_lanes(sample_at(in, place.x, place.y, band));
    out[band] = fma(centre, (vreal)weights[0], out[band]);
  }
}
