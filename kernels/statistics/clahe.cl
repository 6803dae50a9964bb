#include "clahe_levels.cl"
#include "lookup.cl"
#include "pixel_rules.cl"

// The two cells whose centres lie on either side of a pixel, along one axis.
typedef struct {
  int after;  // The cell whose centre follows the pixel. It may be one past the last.
  int rest;   // Twice the pixel's distance from the previous cell's centre.
} Between;

INLINE Between cells_around(int index, int cell_px) {
  const Between between = {(2 * index + cell_px) / (2 * cell_px),
                           (2 * index + cell_px) % (2 * cell_px)};
  return between;
}

// A cell with no valid sample has no curve, so the others share its weight.
INLINE void weigh_curve(vreal value, vreal weight, vreal* sum, vreal* weights) {
  *sum += is_missing(value) ? (vreal)0 : weight * value;
  *weights += is_missing(value) ? (vreal)0 : weight;
}

INLINE void clahe(Place place, const vreal* in, Window curves, int bands, int alpha_band,
                  int associated, real white, int levels, real lowest, real levels_per_unit,
                  int columns, int rows, int cell_width, int cell_height, vreal* out) {
  const Between down = cells_around(place.y, cell_height);
  __global const real* above = sample_at(curves, curves.left, max(down.after - 1, 0), 0);
  __global const real* below = sample_at(curves, curves.left, min(down.after, rows - 1), 0);
  const real lower_share = (real)down.rest / (2 * cell_height);

  IntLanes lefts;
  IntLanes rights;
  IntLanes rests;
  Between across = cells_around(place.x, cell_width);
#pragma unroll
  for (int lane = 0; lane < LANES; lane++) {
    lefts.lane[lane] = clamp(across.after - 1, 0, columns - 1) * bands * levels - curves.left;
    rights.lane[lane] = min(across.after, columns - 1) * bands * levels - curves.left;
    rests.lane[lane] = across.rest;
    const int passes_centre = across.rest + 2 >= 2 * cell_width;
    across.after += passes_centre;
    across.rest += passes_centre ? 2 - 2 * cell_width : 2;
  }
  const vreal right_share = CONVERT(REAL, rests.all) / (2 * cell_width);

  const Tone tone = tone_of(in, alpha_band, associated, white);
  FOR_BANDS(bands) {
    const vint entries =
        band * levels + levels_of(in[band] / tone.coverage, lowest, levels_per_unit, levels);
    const vint left = lefts.all + entries;
    const vint right = rights.all + entries;
    vreal sum = 0;
    vreal weights = 0;
    weigh_curve(entries_at(above, left), (1 - right_share) * (1 - lower_share), &sum, &weights);
    weigh_curve(entries_at(above, right), right_share * (1 - lower_share), &sum, &weights);
    weigh_curve(entries_at(below, left), (1 - right_share) * lower_share, &sum, &weights);
    weigh_curve(entries_at(below, right), right_share * lower_share, &sum, &weights);
    const vreal equalised = (sum / weights / levels_per_unit + lowest) * tone.coverage;
    // Only a missing or clear pixel can lie among cells that have no curve.
    const vreal result = weights > 0 ? equalised : in[band];
    const vreal unless_missing = is_missing(in[band]) ? NODATA : result;
    out[band] = band == alpha_band ? in[band] : unless_missing;
  }
}
