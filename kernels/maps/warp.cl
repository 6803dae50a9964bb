// Samples an image at the positions that stages/maps/sampling.hpp tabulates.
//
// The result is cut into cells of `row_pitch` rows, and the table has a row of positions for the
// upper and for the lower side of each. If `rows_each` is 1, neighbours share a row. A row of
// positions is six rows of numbers, with an entry for each column of the result: the whole part of
// the source's x, the rest of it and the filter's stretch, and then the same for y. With the whole
// part kept apart, a position is as precise in the far corner of the largest image as at its
// origin.
#include "typed_windows.cl"

#define WARP_PARAMETERS \
  int bands, int marks_outside, int rows_each, int row_pitch, int width, int height

enum { WARP_BOX, WARP_LINEAR, WARP_CUBIC, WARP_LANCZOS3 };

// A position along one axis of the source.
typedef struct {
  vreal pixel;  // Always inside the image.
  vreal fraction;
  vreal stretch;
  vmask is_inside;
} WarpAxis;

// `value` must fit an int.
INLINE vreal whole_below(vreal value) {
  const vreal truncated = CONVERT(REAL, CONVERT(int, value));
  return truncated > value ? truncated - 1 : truncated;
}

INLINE WarpAxis warp_axis(Place place, Window table, int axis, int rows_each, int row_pitch,
                          int size) {
  const int row = place.y / row_pitch;
  __global const real* above = sample_at(table, place.x, 6 * rows_each * row + 3 * axis, 0);
  const vreal whole = load_lanes(above);
  vreal rest = load_lanes(above + table.pitch);
  if (place.y > row * row_pitch) {
    __global const real* below = above + 6 * table.pitch;
    const vreal step = (load_lanes(below) - whole) + (load_lanes(below + table.pitch) - rest);
    rest = fma(step, (vreal)((real)(place.y - row * row_pitch) / row_pitch), rest);
  }
  const vmask has_position = greater(rest, -rest) < (real)0x1p30f;
  rest = has_position ? rest : (vreal)0;
  const vreal carried = whole_below(rest);
  const vreal pixel = has_position ? whole + carried : (vreal)-1;

  WarpAxis position;
  position.pixel = lesser(greater(pixel, (vreal)0), (vreal)(size - 1));
  position.is_inside = position.pixel == pixel;
  // Rounding may put a position just outside, and it then belongs on the nearer side of its pixel.
  position.fraction = position.is_inside ? rest - carried : pixel < 0 ? (vreal)0 : (vreal)1;
  position.stretch = position.is_inside ? load_lanes(above + 2 * table.pitch) : (vreal)1;
  return position;
}

INLINE void mark_outside(WarpAxis x, WarpAxis y, int bands, int marks_outside, vreal* out) {
  if (marks_outside) {
    FOR_BANDS(bands) {
      out[band] = x.is_inside && y.is_inside ? out[band] : NODATA;
    }
  }
}

INLINE void warp_nearest(Place place, TypedWindow in, Window table, WARP_PARAMETERS, vreal* out) {
  const WarpAxis x = warp_axis(place, table, 0, rows_each, row_pitch, width);
  const WarpAxis y = warp_axis(place, table, 1, rows_each, row_pitch, height);
  gather_pixels(in, CONVERT(int, x.pixel), CONVERT(int, y.pixel), bands, out);
  mark_outside(x, y, bands, marks_outside, out);
}

// With t = pi x / 3, this is (sin t / t)^2 (1 - 4/3 sin^2 t). Unlike sin(), the Taylor series of
// sin t / t is quick, and gives the same bits on every device.
INLINE vreal lanczos3_weight(vreal x) {
  const vreal t_squared = x * x * (real)1.0966227112321510f;
  vreal sinc = 1;
#pragma unroll
  for (int power = 18; power > 0; power -= 2) {
    sinc = fma(sinc * t_squared, (vreal)((real)-1 / (power * (power + 1))), (vreal)1);
  }
  const vreal weight = sinc * sinc * (1 - (real)4 / 3 * t_squared * sinc * sinc);
  return x < 3 && x != 1 && x != 2 ? weight : (vreal)0;
}

// The weight of a sample whose centre is `distance` away. A box weighs it by the area they share.
INLINE vreal filter_weight(int filter, vreal distance, vreal stretch, vreal narrowing) {
  const vreal away = greater(distance, -distance);
  const vreal x = away * narrowing;
  if (filter == WARP_BOX) {
    return greater(lesser((stretch + 1) / 2 - away, lesser(stretch, (vreal)1)), (vreal)0);
  }
  if (filter == WARP_LINEAR) {
    return greater(1 - x, (vreal)0);
  }
  if (filter == WARP_CUBIC) {
    const vreal near = ((real)1.5f * x - (real)2.5f) * x * x + 1;
    const vreal far = (((real)2.5f - (real)0.5f * x) * x - 4) * x + 2;
    return x < 1 ? near : x < 2 ? far : (vreal)0;
  }
  return lanczos3_weight(x);
}

// The consecutive samples that a filter reads along one axis.
typedef struct {
  vint first;
  vreal first_distance;
  vreal stretch;
  vreal narrowing;
  int count;  // Enough for every lane.
  int size;
} Taps;

// A filter's number is its support, except for the box.
INLINE Taps taps_around(WarpAxis position, int filter, int is_stretched, int size) {
  Taps taps;
  taps.stretch = is_stretched ? position.stretch : (vreal)1;
  taps.narrowing = 1 / taps.stretch;
  const vreal reach = filter == WARP_BOX ? (taps.stretch + 1) / 2 : (real)filter * taps.stretch;
  const vreal offset = whole_below(position.fraction + (real)0.5f - reach);
  taps.first = CONVERT(int, position.pixel) + CONVERT(int, offset);
  taps.first_distance = offset + (real)0.5f - position.fraction;
  taps.size = size;
  taps.count = 2 * filter;
  if (is_stretched) {
    const IntLanes counts = {CONVERT(int, 2 * reach) + 1};
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
      taps.count = max(taps.count, counts.lane[lane]);
    }
  }
  return taps;
}

INLINE vreal tap_weight(Taps taps, int filter, int tap) {
  const vint index = taps.first + tap;
  const vreal weight =
      filter_weight(filter, taps.first_distance + (real)tap, taps.stretch, taps.narrowing);
  return CONVERT(MASK, index >= 0 && index < taps.size) ? weight : (vreal)0;
}

// An infinite sample under a weight of 0 must not become NaN.
INLINE void add_tap(const vreal* samples, vreal weight, int bands, vreal* sums) {
  FOR_BANDS(bands) {
    sums[band] = weight != 0 ? fma(samples[band], weight, sums[band]) : sums[band];
  }
}

// The longest filter that is not stretched.
#define MOST_FIXED_TAPS 6

// Filters up to FEW_BANDS bands. Samples beyond the image are left out.
INLINE void filter_bands(TypedWindow in, Taps across, Taps down, int filter, int is_stretched,
                         int first_band, int bands, vreal* out) {
  vreal fixed_weights[MOST_FIXED_TAPS];
  vreal total_across = 0;
  vreal total_down = 0;
  for (int column = 0; column < across.count; column++) {
    const vreal weight = tap_weight(across, filter, column);
    fixed_weights[is_stretched ? 0 : column] = weight;
    total_across += weight;
  }
  FOR_BANDS(bands) {
    out[band] = 0;
  }
#pragma unroll 1
  for (int row = 0; row < down.count; row++) {
    vreal sums[FEW_BANDS];
    FOR_BANDS(bands) {
      sums[band] = 0;
    }
    for (int column = 0; column < across.count; column++) {
      vreal samples[FEW_BANDS];
      gather_bands(in, across.first + column, down.first + row, first_band, bands, samples);
      add_tap(samples, is_stretched ? tap_weight(across, filter, column) : fixed_weights[column],
              bands, sums);
    }
    const vreal weight = tap_weight(down, filter, row);
    add_tap(sums, weight, bands, out);
    total_down += weight;
  }
  FOR_BANDS(bands) {
    out[band] /= total_across * total_down;
  }
}

INLINE void warp_filtered(Place place, TypedWindow in, Window table, WARP_PARAMETERS, int filter,
                          int is_stretched, vreal* out) {
  const WarpAxis x = warp_axis(place, table, 0, rows_each, row_pitch, width);
  const WarpAxis y = warp_axis(place, table, 1, rows_each, row_pitch, height);
  if (!marks_outside || any_lane(x.is_inside && y.is_inside)) {
    const Taps across = taps_around(x, filter, is_stretched, width);
    const Taps down = taps_around(y, filter, is_stretched, height);
    const int together = bands_in_group(bands);
    FOR_GROUPS_OF_BANDS(bands, together) {
      filter_bands(in, across, down, filter, is_stretched, first, together, out + first);
    }
  }
  mark_outside(x, y, bands, marks_outside, out);
}
