#include "edges.cl"
#include "typed_windows.cl"

// The operand, which is `width` by `height`, has its corner at `left`, `top` in the result.
INLINE void pad(Place place, TypedWindow in, int bands, int mode, int zero_is_missing, int left,
                int top, int width, int height, vreal* out) {
  const int x = place.x - left;
  const int y = place.y - top;
  const int is_zero = mode == EDGE_ZERO;
  const int is_zero_row = is_zero && (y < 0 || y >= height);
  const int row = edge_source(y, height, mode);
  if (!is_zero_row && x >= 0 && x + LANES <= width) {
    read_pixels(in, place_at(x, row), bands, out);
    return;
  }
  IntLanes columns;
#pragma unroll 1
  for (int lane = 0; lane < LANES; lane++) {
    columns.lane[lane] = edge_source(x + lane, width, mode);
  }
  gather_pixels(in, columns.all, (vint)row, bands, out);
  if (is_zero) {
    const vint own_x = x + lane_numbers();
    const vmask is_border = is_zero_row ? (vmask)-1 : CONVERT(MASK, own_x < 0 || own_x >= width);
    FOR_BANDS(bands) {
      out[band] = is_border ? (zero_is_missing ? NODATA : (vreal)0) : out[band];
    }
  }
}
