INLINE void mandelbrot(Place place, real middle_column, real middle_row, real centre_x,
                       real centre_y, real pixel_span, int iterations, vreal* out) {
  const vreal c_x = centre_x + (lane_columns(place) - middle_column) * pixel_span;
  const vreal c_y = centre_y + (place.y - middle_row) * pixel_span;
  vreal z_x = 0;
  vreal z_y = 0;
  vreal steps = 0;
  vmask inside = steps == 0;
  for (int step = 0; step < iterations && any_lane(inside); step++) {
    const vreal next_x = z_x * z_x - z_y * z_y + c_x;
    z_y = 2 * z_x * z_y + c_y;
    z_x = next_x;
    inside = inside && z_x * z_x + z_y * z_y <= 4;
    steps = inside ? steps + 1 : steps;
  }
  out[0] = steps;
}
