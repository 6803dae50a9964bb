// The median of a square in several planes. The planes have a margin of `radius`, so a pixel's own
// place is the corner of its square.
#include "median.cl"
#include "planes.cl"

#define FOR_SAMPLES_OF_BOX(taps, side)            \
  for (int tap = 0; tap < tap_count(taps); tap++) \
    for (int row = 0; row < (side); row++)        \
      for (int column = 0; column < (side); column++)

// With `keeps_holes`, the result is nodata where the centre is.
INLINE void median_of_box(Place place, TypedWindow in, Window taps, int bands, int radius,
                          int keeps_holes, int takes_lower, vreal* out) {
  const int side = 2 * radius + 1;
  for (int band = 0; band < bands; band++) {
    Bisection range = start_bisection();
    FOR_SAMPLES_OF_BOX(taps, side) {
      take_into_range(
          &range, read_band(in, plane_of_tap(taps, tap), place.x + column, place.y + row, band));
    }
    for (range.open = range.low < range.high; any_lane(range.open);) {
      Parting parting = start_parting(range);
      FOR_SAMPLES_OF_BOX(taps, side) {
        take_into_parting(&parting, read_band(in, plane_of_tap(taps, tap), place.x + column,
                                              place.y + row, band));
      }
      halve_range(&range, parting);
    }
    const vreal middle = without_negative_zero(middle_of_range(range, takes_lower));
    out[band] = range.tally == 0 ? NODATA : middle;
    if (keeps_holes) {
      const vreal centre =
          read_band(in, centre_plane(taps), place.x + radius, place.y + radius, band);
      out[band] = is_missing(centre) ? NODATA : out[band];
    }
  }
}
