#include "lookup.cl"

// The result has a fourth band, alpha, if the input may have nodata.
INLINE void clear_where_missing(vreal value, int bands, vreal* out) {
  if (bands == 4) {
    out[3] = 255;
    FOR_BANDS(bands) {
      out[band] = is_missing(value) ? (vreal)0 : out[band];
    }
  }
}

// A colour is 0xRRGGBB, which a float holds exactly, so one look-up gives all three bands.
INLINE void colour_by_bins(Place place, const vreal* in, Window colours, int bands, int count,
                           real start, real span, vreal* out) {
  const vreal bin = within_table((in[0] - start) / span * (real)count, count - 1);
  const vint colour = CONVERT(int, look_up(colours.samples, whole_part(bin)));
  FOR_BANDS(3) {
    out[band] = CONVERT(REAL, (colour >> (16 - 8 * band)) & 255);
  }
  clear_where_missing(in[0], bands, out);
}

INLINE void colour_by_stops(Place place, const vreal* in, Window stops, int bands, int count,
                            vreal* out) {
  FOR_BANDS(3) {
    out[band] = between_knots(stops.samples, count, band, in[0]);
  }
  clear_where_missing(in[0], bands, out);
}
