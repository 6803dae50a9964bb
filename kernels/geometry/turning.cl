// The operand, which is `width` by `height`, is mirrored, and then its axes are exchanged.
INLINE void turn_exactly(Place place, Window in, int bands, int transposes, int mirrors_x,
                         int mirrors_y, int width, int height, vreal* out) {
  if (!transposes && !mirrors_x) {
    load_pixels(in, place_at(place.x, height - 1 - place.y), bands, out);
    return;
  }
  FOR_BANDS(bands) {
    RealLanes samples;
    for (int lane = 0; lane < LANES; lane++) {
      const int x = transposes ? place.y : place.x + lane;
      const int y = transposes ? place.x + lane : place.y;
      samples.lane[lane] =
          sample_for_lane(in, mirrors_x ? width - 1 - x : x, mirrors_y ? height - 1 - y : y, band);
    }
    out[band] = samples.all;
  }
}
