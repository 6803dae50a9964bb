// Nodata where a pixel's winding number is not positive.
INLINE void keep_inside(Place place, const vreal* in, Window windings, int bands, vreal* out) {
  const vreal winding = load_lanes(sample_at(windings, place.x, place.y, 0));
  FOR_BANDS(bands) {
    out[band] = winding > 0 ? in[band] : NODATA;
  }
}
