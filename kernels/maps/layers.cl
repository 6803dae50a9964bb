// Separates the layers of an atlas: see core/collection.hpp.
#include "typed_windows.cl"

INLINE void take_valid(Place place, const vreal* layer, int bands, int has_validity, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = has_validity ? (layer[bands] != 0 ? layer[band] : NODATA) : layer[band];
  }
}

INLINE void take_layer(Place place, TypedWindow atlas, int bands, int has_validity, int first_band,
                       vreal* out) {
  const sample_distance first = sample_index(atlas, place.x, place.y, first_band);
  const vreal validity =
      has_validity ? read_lanes(atlas, first + band_offset(atlas, bands)) : (vreal)1;
  FOR_BANDS(bands) {
    out[band] = validity != 0 ? read_lanes(atlas, first + band_offset(atlas, band)) : NODATA;
  }
}

// For every `block_rows` rows of the result, the table has four rows with an entry for each column:
// the left, right, upper and lower side of the file that lies there. A product of distances falls
// to 0 along every side, even near a corner.
INLINE void feather_weight(Place place, Window sides, int block_rows, vreal* out) {
  __global const real* left = sample_at(sides, place.x, place.y / block_rows * 4, 0);
  const vreal x = lane_columns(place) + (real)0.5f;
  const real y = place.y + (real)0.5f;
  const vreal across = lesser(x - load_lanes(left), load_lanes(left + sides.pitch) - x);
  const vreal down =
      lesser(y - load_lanes(left + 2 * sides.pitch), load_lanes(left + 3 * sides.pitch) - y);
  out[0] = greater(across, (vreal)0.5f) * greater(down, (vreal)0.5f);
}
