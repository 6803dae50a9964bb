// Support for operations that share work between the rows of a column. Such a stage is a function
// of (Strip, windows, arguments, vreal* out) that fills out[row] for each row of the strip.
//
// Strips are cut where the image's rows are multiples of the operation's graph::Call::strip_px, and
// at the top and bottom of the launch. A pixel must not depend on the latter.

typedef struct {
  int x;  // The column of the first lane.
  int top;
  int rows;
  int band;
  int right;  // Lanes from this column on are idle.
} Strip;

// The leftmost of this work-item's strips. It has no rows in the grid's padding.
INLINE Strip first_strip(int4 area, int2 cell, int item_width, int most_rows, int bands) {
  const int bottom = area.s1 + area.s3;
  const int first = area.s1 / most_rows;
  const int count = (bottom - 1) / most_rows + 1 - first;
  const int index = cell.y;
  const int cut = (first + index % count) * most_rows;

  Strip strip;
  strip.x = area.s0 + cell.x * item_width;
  strip.top = max(cut, area.s1);
  strip.band = index / count;
  strip.rows = strip.band < bands ? min(cut + most_rows, bottom) - strip.top : 0;
  strip.right = area.s0 + area.s2;
  return strip;
}

INLINE int busy_lanes(Strip strip) {
  return LANES == 1 ? 1 : min(LANES, strip.right - strip.x);
}

INLINE void store_strip(Window window, Strip strip, const vreal* results) {
  __global real* first = sample_at(window, strip.x, strip.top, strip.band);
  for (int row = 0; row < strip.rows; row++) {
    expect_to_use(first + row * window.pitch + LANES);
    store_lanes(results[row], first + row * window.pitch);
  }
}

#if LANES >= 4
typedef real4 loose_real4 __attribute__((aligned(REAL_BITS / 8)));

// Stores four rows as four columns, in squares that fit any CPU's registers.
INLINE void store_four_transposed(const vreal* rows, __global real* first, int pitch) {
#pragma unroll
  for (int square = 0; square < LANES / 4; square++) {
    const real4 a = ((const real4*)rows)[square];
    const real4 b = ((const real4*)(rows + 1))[square];
    const real4 c = ((const real4*)(rows + 2))[square];
    const real4 d = ((const real4*)(rows + 3))[square];
    __global real* corner = first + 4 * square * pitch;
    *(__global loose_real4*)corner = (real4)(a.s0, b.s0, c.s0, d.s0);
    *(__global loose_real4*)(corner + pitch) = (real4)(a.s1, b.s1, c.s1, d.s1);
    *(__global loose_real4*)(corner + 2 * pitch) = (real4)(a.s2, b.s2, c.s2, d.s2);
    *(__global loose_real4*)(corner + 3 * pitch) = (real4)(a.s3, b.s3, c.s3, d.s3);
  }
}

INLINE void expect_next_strip(__global const real* first, int rows, int pitch) {
  for (int lane = LANES; lane < 2 * LANES; lane++) {
    for (int row = 0; row < rows; row += LANES) {
      expect_to_use(first + lane * pitch + row);
    }
  }
}
#endif

INLINE void store_down(vreal values, int count, __global real* first, int pitch) {
  const RealLanes lanes = {values};
#pragma unroll 1
  for (int lane = 0; lane < count; lane++) {
    first[lane * pitch] = lanes.lane[lane];
  }
}

// The next two functions store into a transposed window, whose columns are the results' rows.

INLINE void store_strip_transposed(Window window, Strip strip, const vreal* results) {
  __global real* first = sample_at(window, strip.top, strip.x, strip.band);
  int row = 0;
#if LANES >= 4
  for (; busy_lanes(strip) == LANES && row + 4 <= strip.rows; row += 4) {
    store_four_transposed(results + row, first + row, window.pitch);
  }
  expect_next_strip(first, strip.rows, window.pitch);
#endif
  for (; row < strip.rows; row++) {
    store_down(results[row], busy_lanes(strip), first + row, window.pitch);
  }
}

INLINE void store_pixels_transposed(Window window, Place place, int right, int bands,
                                    const vreal* pixels) {
  FOR_BANDS(bands) {
    __global real* first = sample_at(window, place.y, place.x, band);
    store_down(pixels[band], min(LANES, right - place.x), first, window.pitch);
  }
}
