// Tables that each lane reads at its own index.

// Every lane's index must be inside the table.
INLINE vreal entries_at(__global const real* table, vint index) {
  const IntLanes places = {index};
  RealLanes found;
#pragma unroll
  for (int lane = 0; lane < LANES; lane++) {
    found.lane[lane] = table[places.lane[lane]];
  }
  return found.all;
}

// `index` holds whole numbers.
INLINE vreal look_up(__global const real* table, vreal index) {
  return entries_at(table, CONVERT(int, index));
}

// Clamps an index to the range from 0 to `most`, whatever a lane holds: NaN gives 0.
INLINE vreal within_table(vreal place, real most) {
  return lesser(greater(place, (vreal)0), (vreal)most);
}

// Rounds a non-negative index down. PoCL's floor is far slower.
INLINE vreal whole_part(vreal place) {
  return CONVERT(REAL, CONVERT(int, place));
}

// Up to this many knots, trying every knot is quicker than searching lane by lane.
#define FEW_KNOTS 32

// Evaluates a function that is linear between `count` knots and constant beyond them. `knots` holds
// `count` positions, and then for each function `count` values and `count` slopes.
INLINE vreal between_knots(__global const real* knots, int count, int function, vreal value) {
  __global const real* values = knots + (1 + 2 * function) * count;
  __global const real* slopes = values + count;
  const vreal place = lesser((vreal)knots[count - 1], value);
  vreal result = values[0];
  if (count <= FEW_KNOTS) {
    for (int knot = 0; knot < count; knot++) {
      const vreal line = (place - knots[knot]) * slopes[knot] + values[knot];
      result = place >= knots[knot] ? line : result;
    }
  } else {
    vreal knot = 0;
    for (int left = count; left > 1; left -= left / 2) {
      const vreal later = knot + (real)(left / 2);
      knot = place >= look_up(knots, later) ? later : knot;
    }
    const vreal line =
        (place - look_up(knots, knot)) * look_up(slopes, knot) + look_up(values, knot);
    result = place >= knots[0] ? line : result;
  }
  return is_missing(value) ? NODATA : result;
}
