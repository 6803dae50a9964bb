// A routine that takes the commonest of the samples whose centres a warped pixel covers.
#include "mode.cl"
#include "warp.cl"

INLINE real first_lane(vreal values) {
  const RealLanes lanes = {values};
  return lanes.lane[0];
}

// Returns the first sample and their number, which is at least 1 and at most the stretch rounded
// up.
INLINE int2 covered_samples(WarpAxis position, int size) {
  const int pixel = (int)first_lane(position.pixel);
  const real stretch = first_lane(position.stretch);
  const real start = first_lane(position.fraction) - stretch / 2 - (real)0.5f;
  const int first = (int)ceil(start);
  const int count = clamp((int)ceil(start + stretch) - first, 1, (int)ceil(stretch));
  const int begin = count == 1 ? pixel : max(pixel + first, 0);
  return (int2)(begin, count == 1 ? 1 : min(pixel + first + count, size) - begin);
}

INLINE void warp_by_mode(Place place, Window in, Window table, WARP_PARAMETERS, Kit kit) {
  const WarpAxis x = warp_axis(place, table, 0, rows_each, row_pitch, width);
  const WarpAxis y = warp_axis(place, table, 1, rows_each, row_pitch, height);
  const int is_missed =
      marks_outside && first_lane(x.is_inside && y.is_inside ? (vreal)0 : (vreal)1) != 0;
  const int2 columns = covered_samples(x, width);
  const int2 rows = covered_samples(y, height);
  for (int band = 0; band < bands; band++) {
    const Block block = {sample_at(in, columns.x, rows.x, band), in.pitch, columns.y};
    *sample_at(kit.out, place.x, place.y, band) =
        mode_of_block(block, is_missed ? 0 : columns.y * rows.y, kit);
  }
}
