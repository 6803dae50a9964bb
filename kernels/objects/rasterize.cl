INLINE void copy_zones(Place place, Window zones, vreal* out) {
  out[0] = load_lanes(sample_at(zones, place.x, place.y, 0));
}
