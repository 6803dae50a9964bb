// An output's reduced levels.

// Loads two neighbouring samples for each lane: those at `column` for the first lane, and two
// columns further for each next lane.
INLINE void load_pairs(Window window, int column, int y, int band, vreal* even, vreal* odd) {
  __global const real* first = sample_at(window, column, y, band);
#if LANES == 1
  *even = first[0];
  *odd = first[1];
#else
  // A row is padded for one vector. Where the second would pass its end, no lane needs it.
  const int step = min(LANES, window.pitch - LANES - (column - window.left));
  const vreal left = load_lanes(first);
  const vreal right = load_lanes(first + step);
  *even = (vreal)(left.even, right.even);
  *odd = (vreal)(left.odd, right.odd);
#endif
}

// How the level above was stored, so that each level is the mean of what a reader finds there.
typedef struct {
  int is_whole;
  int is_float32;
  real lowest;
  real highest;
  real missing;  // What a reader finds for nodata: NaN if it can tell that the sample is missing.
  int has_reserved;  // A valid result that rounds to `reserved` is stored as `below` or `above`.
  real reserved;
  real below;
  real above;
  int alpha_band;  // This band may hold `reserved`.
} Stored;

#define STORED_PARAMETERS                                                                  \
  int is_whole, int is_float32, real lowest, real highest, real missing, int has_reserved, \
      real reserved, real below, real above, int exempt_band
#define STORED_ARGUMENTS \
  is_whole, is_float32, lowest, highest, missing, has_reserved, reserved, below, above, exempt_band

INLINE vreal rounded_to_type(vreal value, Stored stored) {
  if (stored.is_whole) {
    const vreal inside = lesser(greater(value, (vreal)stored.lowest), (vreal)stored.highest);
    return stored.highest <= 65535 ? nearest_whole(inside) : rint(inside);
  }
  return stored.is_float32 ? CONVERT(REAL, CONVERT(float, value)) : value;
}

INLINE real reserved_value(Stored stored) {
  return stored.is_float32 ? (real)(float)stored.reserved : stored.reserved;
}

INLINE vreal as_stored(vreal value, int band, Stored stored) {
  vreal rounded = rounded_to_type(value, stored);
  if (stored.has_reserved && band != stored.alpha_band) {
    const vreal beside = value < reserved_value(stored) ? (vreal)stored.below : (vreal)stored.above;
    rounded = rounded == reserved_value(stored) ? beside : rounded;
  }
  return is_missing(value) ? (vreal)stored.missing : rounded;
}

// Makes a value missing if it would be stored as the nodata value.
INLINE void declare_nodata(Place place, const vreal* in, int bands, STORED_PARAMETERS, vreal* out) {
  const Stored stored = {STORED_ARGUMENTS};
  FOR_BANDS(bands) {
    const vreal declared =
        rounded_to_type(in[band], stored) == reserved_value(stored) ? NODATA : in[band];
    out[band] = band == exempt_band ? in[band] : declared;
  }
}

// Returns a sample's weight, given its pixel's alpha. An alpha mask gives 0 or 1, for its own band
// too.
INLINE vreal weight_by_alpha(vreal alpha, int is_mask) {
  return is_mask ? (alpha > 0 ? (vreal)1 : (vreal)0) : alpha;
}

INLINE void load_square(Window window, Place place, int band, Stored stored, vreal* square) {
  load_pairs(window, 2 * place.x, 2 * place.y, band, &square[0], &square[1]);
  load_pairs(window, 2 * place.x, 2 * place.y + 1, band, &square[2], &square[3]);
#pragma unroll
  for (int corner = 0; corner < 4; corner++) {
    square[corner] = as_stored(square[corner], band, stored);
  }
}

// The mean of the valid samples of each 2x2 square, with colour weighted by alpha. Where all of a
// square is clear, its colour is the plain mean.
INLINE void mean_of_squares(Place place, Window in, int bands, int alpha_band, int is_mask,
                            Stored stored, vreal* out) {
  vreal alpha[4];
  if (alpha_band >= 0) {
    load_square(in, place, alpha_band, stored, alpha);
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
      alpha[corner] = weight_by_alpha(alpha[corner], is_mask);
    }
  }
  FOR_BANDS(bands) {
    const int is_weighted = alpha_band >= 0 && (band != alpha_band || is_mask);
    vreal square[4];
    load_square(in, place, band, stored, square);
    vreal sum = 0;
    vreal count = 0;
    vreal weighted_sum = 0;
    vreal weights = 0;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
      // Quarters, so that four of the largest floats do not add up to infinity.
      const vreal quarter = square[corner] * (real)0.25f;
      sum += is_missing(quarter) ? (vreal)0 : quarter;
      count += is_missing(quarter) ? (vreal)0 : (vreal)0.25f;
      if (is_weighted) {
        const vreal weighted = quarter * alpha[corner];
        weighted_sum += is_missing(weighted) ? (vreal)0 : weighted;
        weights += is_missing(weighted) ? (vreal)0 : alpha[corner] * (real)0.25f;
      }
    }
    // A GPU's division may be off in its last bit, which would move the ties of four samples.
    const vreal mean = count == 1 ? sum : (count == (real)0.5f ? 2 * sum : sum / count);
    const vreal valid_mean = count > 0 ? mean : NODATA;
    out[band] = weights > 0 ? weighted_sum / weights : valid_mean;
  }
}

// Readers draw every level over the whole of the image. So where a side has 2n - 1 pixels, pixel i
// of the n below it overlaps three of them: 2i - 1 by i/n, all of 2i, and 2i + 1 by (n - 1 - i)/n.
INLINE int is_uneven(int side) {
  return side > 1 && side % 2 == 1;
}

// Returns that overlap in units of 1/n, for `tap` 0, 1 or 2. With `centre_bonus` 1, the weights add
// up to 2n and their centroid is exactly the pixel's centre.
INLINE vreal overlap(vreal index, int side, int tap, int centre_bonus) {
  if (!is_uneven(side)) {
    return tap == 0 ? (vreal)0 : (vreal)1;
  }
  const real count = (side + 1) / 2;
  return tap == 0 ? index : (tap == 1 ? (vreal)(count + centre_bonus) : count - 1 - index);
}

// One of the 3x3 samples that a pixel may overlap. The window lacks the first column and row of an
// even side, and the second stands in for them.
INLINE vreal load_tap(Window in, Place place, int2 above, int tap, int band, Stored stored) {
  const int column = 2 * place.x - (tap % 3 == 0 ? is_uneven(above.x) : 0);
  const int row = 2 * place.y + (tap / 3 == 0 ? -is_uneven(above.y) : tap / 3 - 1);
  vreal first;
  vreal second;
  load_pairs(in, column, row, band, &first, &second);
  return as_stored(tap % 3 == 2 ? second : first, band, stored);
}

INLINE vreal area_of_tap(Place place, int2 above, int tap, int centre_bonus) {
  return overlap(lane_columns(place), above.x, tap % 3, centre_bonus) *
         overlap((vreal)place.y, above.y, tap / 3, centre_bonus);
}

// Like mean_of_squares(), for a level whose pixels straddle those of the level above.
INLINE void mean_of_overlaps(Place place, Window in, int2 above, int bands, int alpha_band,
                             int is_mask, Stored stored, vreal* out) {
  // A power of two, which keeps the sum of the largest floats finite and rounds nothing.
  const real scale = ldexp((real)1, (int)(clz(above.x + 1) + clz(above.y + 1)) - 64);
#pragma unroll 1
  for (int band = 0; band < bands; band++) {
    const int is_weighted = alpha_band >= 0 && (band != alpha_band || is_mask);
    vreal sum = 0;
    vreal areas = 0;
    vreal weighted_sum = 0;
    vreal weights = 0;
    vreal least = INFINITY;
    vreal most = -INFINITY;
#pragma unroll 1
    for (int tap = 0; tap < 9; tap++) {
      const vreal value = load_tap(in, place, above, tap, band, stored);
      const vreal area = is_missing(value) ? (vreal)0 : area_of_tap(place, above, tap, 1) * scale;
      sum += area > 0 ? area * value : (vreal)0;
      areas += area;
      least = area > 0 ? lesser(least, value) : least;
      most = area > 0 ? greater(most, value) : most;
      if (is_weighted) {
        const vreal weight =
            area * weight_by_alpha(load_tap(in, place, above, tap, alpha_band, stored), is_mask);
        weighted_sum += weight > 0 ? weight * value : (vreal)0;
        weights += weight > 0 ? weight : (vreal)0;
      }
    }
    // The bounds keep a flat area exactly flat, whatever the sums have rounded.
    const vreal mean = weights > 0 ? weighted_sum / weights : sum / areas;
    out[band] = areas > 0 ? greater(lesser(mean, most), least) : NODATA;
  }
}

// `width` and `height` are those of the level above.
INLINE void halve_by_mean(Place place, Window in, int bands, int alpha_band, int is_mask, int width,
                          int height, STORED_PARAMETERS, vreal* out) {
  const Stored stored = {STORED_ARGUMENTS};
  const int2 sides = (int2)(width, height);
  if (!is_uneven(width) && !is_uneven(height)) {
    mean_of_squares(place, in, bands, alpha_band, is_mask, stored, out);
  } else {
    mean_of_overlaps(place, in, sides, bands, alpha_band, is_mask, stored, out);
  }
}

INLINE vreal whole_between(vreal value, int is_whole, real lowest, real highest) {
  return is_whole ? value : nearest_whole(lesser(greater(value, (vreal)lowest), (vreal)highest));
}

// Like halve_by_mean(), but several times faster, for integers of up to 16 bits with neither nodata
// nor alpha. Its results are rounded. `is_whole` says that the level above is rounded already.
INLINE void halve_plain_integers(Place place, Window in, int bands, int width, int height,
                                 int is_whole, real lowest, real highest, vreal* out) {
  const int odd_width = is_uneven(width);
  const int odd_height = is_uneven(height);
  const real scale = 1 / ((real)(odd_width ? width + 1 : 2) * (real)(odd_height ? height + 1 : 2));
  const vreal columns = lane_columns(place);
  FOR_BANDS(bands) {
    vreal sum = 0;
#pragma unroll
    for (int tap = 0; tap < 3; tap++) {
      if (tap > 0 || odd_height) {
        const int row = 2 * place.y + tap - 1;
        vreal first;
        vreal second;
        load_pairs(in, 2 * place.x, row, band, &first, &second);
        first = whole_between(first, is_whole, lowest, highest);
        second = whole_between(second, is_whole, lowest, highest);
        vreal across = first + second;
        if (odd_width) {
          vreal before;
          vreal unused;
          load_pairs(in, 2 * place.x - 1, row, band, &before, &unused);
          across =
              overlap(columns, width, 0, 1) * whole_between(before, is_whole, lowest, highest) +
              overlap(columns, width, 1, 1) * first + overlap(columns, width, 2, 1) * second;
        }
        sum += overlap((vreal)place.y, height, tap, 1) * across;
      }
    }
    // A GPU's division may be off in its last bit, which would move the ties of four samples.
    out[band] = nearest_whole(sum * (odd_width || odd_height ? scale : (real)0.25f));
  }
}

// Picks the valid value that covers most of each pixel; ties go to the smallest. Clear pixels count
// only where all are clear.
INLINE void halve_by_mode(Place place, Window in, int bands, int alpha_band, int is_mask, int width,
                          int height, STORED_PARAMETERS, vreal* out) {
  const Stored stored = {STORED_ARGUMENTS};
  const int2 sides = (int2)(width, height);
  vreal areas[9];
  vreal visible_areas[9];
  vreal all_visible = 0;
#pragma unroll 1
  for (int tap = 0; tap < 9; tap++) {
    areas[tap] = area_of_tap(place, sides, tap, 0);
    const vreal alpha =
        alpha_band < 0 ? (vreal)1 : load_tap(in, place, sides, tap, alpha_band, stored);
    visible_areas[tap] = alpha > 0 ? areas[tap] : (vreal)0;
    all_visible += visible_areas[tap];
  }
#pragma unroll 1
  for (int band = 0; band < bands; band++) {
    vreal values[9];
    vreal votes[9];
#pragma unroll 1
    for (int tap = 0; tap < 9; tap++) {
      values[tap] = load_tap(in, place, sides, tap, band, stored);
      votes[tap] = all_visible > 0 ? visible_areas[tap] : areas[tap];
    }
    vreal best = NODATA;
    vreal best_votes = 0;
#pragma unroll 1
    for (int tap = 0; tap < 9; tap++) {
      vreal sum = 0;
#pragma unroll
      for (int other = 0; other < 9; other++) {
        sum += values[other] == values[tap] ? votes[other] : (vreal)0;
      }
      const vreal on_a_tie = values[tap] < best ? values[tap] : best;
      best = sum > best_votes ? values[tap] : (sum == best_votes ? on_a_tie : best);
      best_votes = greater(sum, best_votes);
    }
    out[band] = best;
  }
}

// The top left sample of each 2x2 square.
INLINE void halve_by_nearest(Place place, Window in, int bands, vreal* out) {
  FOR_BANDS(bands) {
    vreal unused;
    load_pairs(in, 2 * place.x, 2 * place.y, band, &out[band], &unused);
  }
}
