#include "edges.cl"

// The operand, which is `width` by `height`, has its corner at `left`, `top` in the result.
INLINE void pad(Place place, Window in, int bands, int mode, int zero_is_missing, int left, int top,
                int width, int height, vreal* out) {
  const int x = place.x - left;
  const int y = place.y - top;
  const int is_zero = mode == EDGE_ZERO;
  const int is_zero_row = is_zero && (y < 0 || y >= height);
  const int row = edge_source(y, height, mode);
  if (!is_zero_row && x >= 0 && x + LANES <= width) {
    load_pixels(in, place_at(x, row), bands, out);
    return;
  }
  FOR_BANDS(bands) {
    RealLanes samples;
#pragma unroll 1
    for (int lane = 0; lane < LANES; lane++) {
      if (is_zero_row || (is_zero && (x + lane < 0 || x + lane >= width))) {
        samples.lane[lane] = zero_is_missing ? NAN : 0;
      } else {
        samples.lane[lane] = sample_for_lane(in, edge_source(x + lane, width, mode), row, band);
      }
    }
    out[band] = samples.all;
  }
}
