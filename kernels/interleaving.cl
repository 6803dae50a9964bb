// Converts between a vector for each band and the same samples interleaved, as a file has them. The
// functions compile to a few shuffles, and do nothing for more than FEW_BANDS bands.

// The index of a pixel's first sample. `shape` starts with the left column, the top row and the
// width of the buffer's pixels.
INLINE sample_distance stored_index(int4 shape, Place place, int bands) {
  return (((sample_distance)place.y - shape.s1) * shape.s2 +
          ((sample_distance)place.x - shape.s0)) *
         bands;
}

#if LANES == 1

INLINE void separate_bands(int bands, vreal* vectors) {}
INLINE void interleave_bands(int bands, vreal* vectors) {}

#else

INLINE void unzip(vreal* a, vreal* b) {
  const vreal evens = (vreal)(a->even, b->even);
  *b = (vreal)(a->odd, b->odd);
  *a = evens;
}

INLINE void zip(vreal* a, vreal* b) {
  const vreal evens = *a;
  const vreal odds = *b;
  a->even = evens.lo;
  a->odd = odds.lo;
  b->even = evens.hi;
  b->odd = odds.hi;
}

// LANES is no multiple of 3, so no two samples of one band of three share a lane. This moves a
// band's samples from their pixels' lanes to those lanes, or back.
INLINE vreal spread_third(vreal samples, int band, int back) {
  const RealLanes from = {samples};
  RealLanes to;
#pragma unroll
  for (int pixel = 0; pixel < LANES; pixel++) {
    const int lane = (3 * pixel + band) % LANES;
    to.lane[back ? pixel : lane] = from.lane[back ? lane : pixel];
  }
  return to.all;
}

// The band that each lane of one of three interleaved vectors holds.
INLINE vmask band_of_lanes(int vector) {
  return CONVERT(MASK, (vector * LANES + lane_numbers()) % 3);
}

INLINE void separate_three(vreal* vectors) {
  const vreal mixed[3] = {vectors[0], vectors[1], vectors[2]};
  FOR_BANDS(3) {
    const vreal later = band_of_lanes(1) == band ? mixed[1] : mixed[2];
    vectors[band] = spread_third(band_of_lanes(0) == band ? mixed[0] : later, band, 1);
  }
}

INLINE void interleave_three(vreal* vectors) {
  vreal spread[3];
  FOR_BANDS(3) {
    spread[band] = spread_third(vectors[band], band, 0);
  }
#pragma unroll
  for (int vector = 0; vector < 3; vector++) {
    const vmask bands = band_of_lanes(vector);
    vectors[vector] = bands == 0 ? spread[0] : (bands == 1 ? spread[1] : spread[2]);
  }
}

INLINE void separate_bands(int bands, vreal* vectors) {
  if (bands == 2) {
    unzip(vectors, vectors + 1);
  } else if (bands == 3) {
    separate_three(vectors);
  } else if (bands == 4) {
    unzip(vectors, vectors + 1);
    unzip(vectors + 2, vectors + 3);
    unzip(vectors, vectors + 2);
    unzip(vectors + 1, vectors + 3);
  }
}

INLINE void interleave_bands(int bands, vreal* vectors) {
  if (bands == 2) {
    zip(vectors, vectors + 1);
  } else if (bands == 3) {
    interleave_three(vectors);
  } else if (bands == 4) {
    zip(vectors, vectors + 2);
    zip(vectors + 1, vectors + 3);
    zip(vectors, vectors + 1);
    zip(vectors + 2, vectors + 3);
  }
}

#endif
