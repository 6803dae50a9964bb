// Exact medians of one square at a time. `corner` is its top left sample.

INLINE vreal middle_of_three(vreal a, vreal b, vreal c) {
  return greater(lesser(a, b), lesser(greater(a, b), c));
}

// The median of a 3x3 square with no nodata: the median of the rows' greatest minimum, the median
// of their medians, and their least maximum.
INLINE vreal median_of_nine(__global const real* corner, int pitch) {
  vreal low = -INFINITY;
  vreal high = INFINITY;
  vreal middles[3];
#pragma unroll
  for (int row = 0; row < 3; row++) {
    const vreal a = load_lanes(corner + row * pitch);
    const vreal b = load_lanes(corner + row * pitch + 1);
    const vreal c = load_lanes(corner + row * pitch + 2);
    low = greater(low, lesser(lesser(a, b), c));
    high = lesser(high, greater(greater(a, b), c));
    middles[row] = middle_of_three(a, b, c);
  }
  return middle_of_three(low, middle_of_three(middles[0], middles[1], middles[2]), high);
}

// The valid samples of a square, partitioned at a pivot.
typedef struct {
  vmask tally_up_to;
  vreal greatest_up_to;
  vreal least_above;
} Parting;

INLINE Parting part_square(__global const real* corner, int pitch, int side, vreal pivot) {
  Parting parting = {(vmask)0, (vreal)-INFINITY, (vreal)INFINITY};
  for (int row = 0; row < side; row++) {
    for (int column = 0; column < side; column++) {
      const vreal sample = load_lanes(corner + row * pitch + column);
      parting.tally_up_to += tally_of(sample <= pivot);
      parting.greatest_up_to =
          greater(sample <= pivot ? sample : (vreal)-INFINITY, parting.greatest_up_to);
      parting.least_above = lesser(sample > pivot ? sample : (vreal)INFINITY, parting.least_above);
    }
  }
  return parting;
}

// The median of any samples, by bisecting a range whose ends are samples, so that each round drops
// at least one. An even count of valid samples gives the mean of the middle two, or with
// `takes_lower` the lower.
INLINE vreal median_by_halving(__global const real* corner, int pitch, int side, int takes_lower) {
  vmask tally = 0;
  vreal low = INFINITY;
  vreal high = -INFINITY;
  for (int row = 0; row < side; row++) {
    for (int column = 0; column < side; column++) {
      const vreal sample = load_lanes(corner + row * pitch + column);
      tally += tally_of(sample == sample);
      low = lesser(sample, low);
      high = greater(sample, high);
    }
  }

  // A lane is settled when its ends meet, or when they are the middle two.
  vmask open = low < high;
  while (any_lane(open)) {
    const vreal halfway = low / 2 + high / 2;
    const vreal pivot = halfway >= low && halfway < high ? halfway : low;
    const Parting parting = part_square(corner, pitch, side, pivot);
    const vmask excess = tally - 2 * parting.tally_up_to;
    const vreal next_low = excess < 0 ? parting.least_above : low;
    const vreal next_high = excess > 0 ? parting.greatest_up_to : high;
    low = open ? (excess == 0 ? parting.greatest_up_to : next_low) : low;
    high = open ? (excess == 0 ? parting.least_above : next_high) : high;
    open = open && excess != 0 && low < high;
  }
  return takes_lower ? low : (low == high ? low : low / 2 + high / 2);
}

// Whether any lane's square has nodata. A square with both infinities counts too, which only costs
// time.
INLINE int nine_have_nodata(__global const real* corner, int pitch) {
  vreal sum = 0;
#pragma unroll
  for (int index = 0; index < 9; index++) {
    sum += load_lanes(corner + index / 3 * pitch + index % 3);
  }
  return any_lane(is_missing(sum));
}

// Adding 0 turns -0 into 0. The methods differ on the sign of a zero, and the choice of method
// depends on other lanes.
INLINE vreal without_negative_zero(vreal value) {
  return value + 0;
}

INLINE vreal median_of_valid(__global const real* corner, int pitch, int side, int takes_lower) {
  const vreal centre = load_lanes(corner + side / 2 * pitch + side / 2);
  const vreal result = median_by_halving(corner, pitch, side, takes_lower);
  return is_missing(centre) ? NODATA : without_negative_zero(result);
}

INLINE void median(Place place, Window in, int bands, int radius, int may_be_missing,
                   int takes_lower, vreal* out) {
  for (int band = 0; band < bands; band++) {
    __global const real* corner = sample_at(in, place.x - radius, place.y - radius, band);
    if (radius == 1 && !(may_be_missing && nine_have_nodata(corner, in.pitch))) {
      out[band] = without_negative_zero(median_of_nine(corner, in.pitch));
    } else {
      out[band] = median_of_valid(corner, in.pitch, 2 * radius + 1, takes_lower);
    }
  }
}
