// Interpolates in a grid of colours: see stages/colour/colour_table.hpp.
#include "colour_rules.cl"
#include "lookup.cl"

INLINE void add_grid_point(__global const real* table, vreal point, vreal weight, int bands,
                           vreal* sums) {
  FOR_BANDS(bands) {
    sums[band] += weight * look_up(table + band, point);
  }
}

// A cell is cut into six tetrahedra around its grey diagonal, so that greys stay grey. The corners
// of one are reached by a step along each axis, in falling order of the fractions.
INLINE void add_tetrahedron(__global const real* table, vreal corner, const vreal* fractions,
                            const real* steps, vreal weight, int bands, vreal* sums) {
  const vreal most = greater(greater(fractions[0], fractions[1]), fractions[2]);
  const vreal least = lesser(lesser(fractions[0], fractions[1]), fractions[2]);
  const vreal middle = greater(lesser(fractions[0], fractions[1]),
                               lesser(greater(fractions[0], fractions[1]), fractions[2]));
  vreal first_step = steps[0];
  vreal last_step = steps[0];
  for (int axis = 1; axis < 3; axis++) {
    first_step = fractions[axis] == most ? (vreal)steps[axis] : first_step;
    last_step = fractions[axis] == least ? (vreal)steps[axis] : last_step;
  }
  const vreal opposite = corner + (steps[0] + steps[1] + steps[2]);
  add_grid_point(table, corner, weight * (1 - most), bands, sums);
  add_grid_point(table, corner + first_step, weight * (most - middle), bands, sums);
  add_grid_point(table, opposite - last_step, weight * (middle - least), bands, sums);
  add_grid_point(table, opposite, weight * least, bands, sums);
}

// The source has 1, 3 or 4 bands. Grey, and the black of CMYK, are interpolated linearly.
INLINE void convert_by_table(Place place, const vreal* in, Window table, int bands, int alpha_band,
                             int associated, real white, int from_bands, int to_bands, int points,
                             int by_roots, vreal* out) {
  const Tone tone = tone_of(in, alpha_band, associated, white);
  vreal share = associated_share(in, alpha_band, associated, white);
  vreal fractions[4];
  real steps[4];
  vreal corner = 0;
  FOR_BANDS(from_bands) {
    const vreal sample = within_table(to_fraction(tone, in[band]), 1);
    const vreal along = (by_roots ? sqrt(sample) : sample) * (real)(points - 1);
    const vreal cell = whole_part(lesser(along, (vreal)(points - 2)));
    fractions[band] = along - cell;
    steps[band] = band == 0 ? to_bands : steps[band - 1] * points;
    corner += cell * steps[band];
    share = is_missing(in[band]) ? NODATA : share;
  }

  FOR_BANDS(to_bands) {
    out[band] = 0;
  }
  if (from_bands == 1) {
    add_grid_point(table.samples, corner, 1 - fractions[0], to_bands, out);
    add_grid_point(table.samples, corner + steps[0], fractions[0], to_bands, out);
  } else if (from_bands == 3) {
    add_tetrahedron(table.samples, corner, fractions, steps, (vreal)1, to_bands, out);
  } else {
    add_tetrahedron(table.samples, corner, fractions, steps, 1 - fractions[3], to_bands, out);
    add_tetrahedron(table.samples, corner + steps[3], fractions, steps, fractions[3], to_bands,
                    out);
  }
  FOR_BANDS(to_bands) {
    out[band] *= white * share;
  }
  carry_other_bands(in, bands, from_bands, to_bands, white, white, out);
}
