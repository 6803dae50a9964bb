INLINE void mandelbrot(Place place, real middle_column, real middle_row, real centre_x,
                       real centre_y, real pixel_span, int iterations, vreal* out) {
  const vreal c_x = centre_x + (lane_columns(place) - middle_column) * pixel_span;
  const vreal c_y = centre_y + (place.y - middle_row) * pixel_span;
  vreal z_x = 0;
  vreal z_y = 0;
  vreal x_squared = 0;
  vreal y_squared = 0;
  vmask inside = z_x == 0;
  vmask tally = 0;
  int step = 0;
  for (; step < iterations; step++) {
    z_y = 2 * z_x * z_y + c_y;
    z_x = x_squared - y_squared + c_x;
    x_squared = z_x * z_x;
    y_squared = z_y * z_y;
    inside = inside && x_squared + y_squared <= 4;
    if (!any_lane(inside)) {
      break;
    }
    tally += tally_of(inside);
  }
  // A single lane needs no tally, and the compiler then reduces this to the plain loop.
  out[0] = LANES == 1 ? (vreal)step : CONVERT(REAL, -tally);
}
