// For operations that share work between the rows of a column. Such a stage is a function of
// (Strip, windows, arguments, vreal* out) that fills out[row] for each row of the strip.
//
// Strips are cut where the image's rows are multiples of the operation's stage::Call::strip_px, and
// at the top and bottom of the launch. A pixel must not depend on the latter.

typedef struct {
  int x;  // Of the first lane.
  int top;
  int rows;
  int band;
  int right;  // Lanes from this column on are idle.
} Strip;

// The leftmost of this work-item's strips. It has no rows in the grid's padding.
INLINE Strip first_strip(int4 area, int most_rows, int bands) {
  const int bottom = area.s1 + area.s3;
  const int first = area.s1 / most_rows;
  const int count = (bottom - 1) / most_rows + 1 - first;
  const int index = (int)get_global_id(1);
  const int cut = (first + index % count) * most_rows;

  Strip strip;
  strip.x = area.s0 + (int)get_global_id(0) * ITEM_WIDTH;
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
    store_lanes(results[row], first + row * window.pitch);
  }
}

// Exchanges the lanes and the rows of LANES vectors.
INLINE void turn_square(vreal* square) {
#if LANES > 1
#pragma unroll
  for (int round = 1; round < LANES; round *= 2) {
    vreal dealt[LANES];
#pragma unroll
    for (int pair = 0; pair < LANES / 2; pair++) {
      dealt[pair] = (vreal)(square[2 * pair].even, square[2 * pair + 1].even);
      dealt[LANES / 2 + pair] = (vreal)(square[2 * pair].odd, square[2 * pair + 1].odd);
    }
#pragma unroll
    for (int row = 0; row < LANES; row++) {
      square[row] = dealt[row];
    }
  }
#endif
}

INLINE void store_square_turned(const vreal* rows, __global real* first, int pitch) {
  vreal square[LANES];
#pragma unroll
  for (int row = 0; row < LANES; row++) {
    square[row] = rows[row];
  }
  turn_square(square);
#pragma unroll
  for (int row = 0; row < LANES; row++) {
    store_lanes(square[row], first + row * pitch);
  }
}

INLINE void store_down(vreal values, int count, __global real* first, int pitch) {
  const RealLanes lanes = {values};
#pragma unroll 1
  for (int lane = 0; lane < count; lane++) {
    first[lane * pitch] = lanes.lane[lane];
  }
}

// These two store into a window whose columns are the results' rows.

INLINE void store_strip_turned(Window window, Strip strip, const vreal* results) {
  __global real* first = sample_at(window, strip.top, strip.x, strip.band);
  int row = 0;
  for (; busy_lanes(strip) == LANES && row + LANES <= strip.rows; row += LANES) {
    store_square_turned(results + row, first + row, window.pitch);
  }
  for (; row < strip.rows; row++) {
    store_down(results[row], busy_lanes(strip), first + row, window.pitch);
  }
}

INLINE void store_pixels_turned(Window window, Place place, int right, int bands,
                                const vreal* pixels) {
  FOR_BANDS(bands) {
    __global real* first = sample_at(window, place.y, place.x, band);
    store_down(pixels[band], min(LANES, right - place.x), first, window.pitch);
  }
}
