#include "typed_windows.cl"

INLINE vreal reversed(vreal values) {
  const RealLanes from = {values};
  RealLanes to;
#pragma unroll
  for (int lane = 0; lane < LANES; lane++) {
    to.lane[lane] = from.lane[LANES - 1 - lane];
  }
  return to.all;
}

// The operand, which is `width` by `height`, is mirrored, and then its axes are exchanged.
INLINE void turn_exactly(Place place, TypedWindow in, int bands, int transposes, int mirrors_x,
                         int mirrors_y, int width, int height, vreal* out) {
  // At the end of a mirrored row, the idle lanes would read before the start of the window.
  const int left = mirrors_x ? width - LANES - place.x : place.x;
  if (!transposes && (LANES == 1 || !mirrors_x || left >= in.left)) {
    read_pixels(in, place_at(left, mirrors_y ? height - 1 - place.y : place.y), bands, out);
    FOR_BANDS(bands) {
      out[band] = mirrors_x ? reversed(out[band]) : out[band];
    }
    return;
  }
  const vint x = transposes ? (vint)place.y : place.x + lane_numbers();
  const vint y = transposes ? place.x + lane_numbers() : (vint)place.y;
  gather_pixels(in, mirrors_x ? width - 1 - x : x, mirrors_y ? height - 1 - y : y, bands, out);
}
