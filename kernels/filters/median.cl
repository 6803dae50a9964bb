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

// A median is found by bisecting a range whose ends are samples, so that each round drops at least
// one. A lane is settled when its ends meet, or when they are the middle two.
typedef struct {
  vmask tally;  // Of the valid samples.
  vreal low;
  vreal high;
  vmask open;
} Bisection;

// The valid samples, partitioned at a pivot.
typedef struct {
  vreal pivot;
  vmask tally_up_to;
  vreal greatest_up_to;
  vreal least_above;
} Parting;

INLINE Bisection start_bisection(void) {
  const Bisection range = {(vmask)0, (vreal)INFINITY, (vreal)-INFINITY, (vmask)0};
  return range;
}

INLINE void take_into_range(Bisection* range, vreal sample) {
  range->tally += tally_of(sample == sample);
  range->low = lesser(sample, range->low);
  range->high = greater(sample, range->high);
}

INLINE Parting start_parting(Bisection range) {
  const vreal halfway = range.low / 2 + range.high / 2;
  const Parting parting = {halfway >= range.low && halfway < range.high ? halfway : range.low,
                           (vmask)0, (vreal)-INFINITY, (vreal)INFINITY};
  return parting;
}

INLINE void take_into_parting(Parting* parting, vreal sample) {
  const vreal pivot = parting->pivot;
  parting->tally_up_to += tally_of(sample <= pivot);
  parting->greatest_up_to =
      greater(sample <= pivot ? sample : (vreal)-INFINITY, parting->greatest_up_to);
  parting->least_above = lesser(sample > pivot ? sample : (vreal)INFINITY, parting->least_above);
}

INLINE void halve_range(Bisection* range, Parting parting) {
  const vmask excess = range->tally - 2 * parting.tally_up_to;
  const vreal next_low = excess < 0 ? parting.least_above : range->low;
  const vreal next_high = excess > 0 ? parting.greatest_up_to : range->high;
  range->low = range->open ? (excess == 0 ? parting.greatest_up_to : next_low) : range->low;
  range->high = range->open ? (excess == 0 ? parting.least_above : next_high) : range->high;
  range->open = range->open && excess != 0 && range->low < range->high;
}

// An even count of valid samples gives the mean of the middle two, or with `takes_lower` the lower.
INLINE vreal middle_of_range(Bisection range, int takes_lower) {
  const vreal mean = range.low == range.high ? range.low : range.low / 2 + range.high / 2;
  return takes_lower ? range.low : mean;
}

INLINE vreal median_by_halving(__global const real* corner, int pitch, int side, int takes_lower) {
  Bisection range = start_bisection();
  for (int row = 0; row < side; row++) {
    for (int column = 0; column < side; column++) {
      take_into_range(&range, load_lanes(corner + row * pitch + column));
    }
  }
  for (range.open = range.low < range.high; any_lane(range.open);) {
    Parting parting = start_parting(range);
    for (int row = 0; row < side; row++) {
      for (int column = 0; column < side; column++) {
        take_into_parting(&parting, load_lanes(corner + row * pitch + column));
      }
    }
    halve_range(&range, parting);
  }
  return middle_of_range(range, takes_lower);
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
