// Horn's gradient of a band of heights, and the stages that use it. For each row of the image,
// `weights` has four numbers: the weights of the sums across and down in the rise to the east, and
// then in the rise to the north.

typedef struct {
  vreal east;
  vreal north;
} Rise;

#define DEGREES_PER_RADIAN ((real)5729577951308232 / 100000000000000)

INLINE vreal height_beside(Window heights, Place place, int dx, int dy, int fill_missing,
                           vreal centre) {
  const vreal height = load_lanes(sample_at(heights, place.x + dx, place.y + dy, 0));
  return fill_missing ? (is_missing(height) ? centre : height) : height;
}

// Differences come first, since they are exact where sums of large heights would round.
INLINE vreal rise_through(Window heights, Place place, int dx, int dy, int fill_missing,
                          vreal centre) {
  return height_beside(heights, place, dx, dy, fill_missing, centre) -
         height_beside(heights, place, -dx, -dy, fill_missing, centre);
}

// With `fill_missing`, nodata takes the centre's value, and a nodata centre gives NaN.
INLINE Rise rise_at(Place place, Window heights, Window weights, int fill_missing) {
  const vreal centre = load_lanes(sample_at(heights, place.x, place.y, 0));
  const vreal right_down = rise_through(heights, place, 1, 1, fill_missing, centre);
  const vreal right_up = rise_through(heights, place, 1, -1, fill_missing, centre);
  vreal across =
      (right_down + right_up) + 2 * rise_through(heights, place, 1, 0, fill_missing, centre);
  const vreal down =
      (right_down - right_up) + 2 * rise_through(heights, place, 0, 1, fill_missing, centre);
  if (fill_missing) {
    across = is_missing(centre) ? NODATA : across;
  }
  __global const real* row = sample_at(weights, 0, place.y, 0);
  const Rise rise = {across * row[0] + down * row[1], across * row[2] + down * row[3]};
  return rise;
}

// The light's vector has length 1, and points towards the light.
INLINE void shade_hills(Place place, Window heights, Window weights, int fill_missing,
                        real z_factor, real light_east, real light_north, real light_up,
                        vreal* out) {
  const Rise rise = rise_at(place, heights, weights, fill_missing);
  const vreal east = rise.east * z_factor;
  const vreal north = rise.north * z_factor;
  const vreal facing = light_up - (east * light_east + north * light_north);
  const vreal cosine = facing / sqrt(1 + (east * east + north * north));
  out[0] = 1 + 254 * greater((vreal)0, cosine);
}

INLINE void slope_degrees(Place place, Window heights, Window weights, int fill_missing,
                          vreal* out) {
  const Rise rise = rise_at(place, heights, weights, fill_missing);
  out[0] = DEGREES_PER_RADIAN * atan(sqrt(rise.east * rise.east + rise.north * rise.north));
}

INLINE void aspect_degrees(Place place, Window heights, Window weights, int fill_missing,
                           vreal* out) {
  const Rise rise = rise_at(place, heights, weights, fill_missing);
  const vreal angle = DEGREES_PER_RADIAN * atan2(-rise.east, -rise.north);
  const vreal positive = angle <= 0 ? angle + 360 : angle;
  // North is 0, and so is what would be stored as 360.
  const vreal bearing = positive >= 360 - (real)1 / 65536 ? (vreal)0 : positive;
  out[0] = rise.east == 0 && rise.north == 0 ? NODATA : bearing;
}
