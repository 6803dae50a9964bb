#include "clahe_levels.cl"

// The last cells reach beyond the image, where they count its reflection about its last pixel.
INLINE int reflected_at_end(int index, int size) {
  if (index < size) {
    return index;
  }
  const int period = max(2 * size - 2, 1);
  return index % period < size ? index % period : period - index % period;
}

INLINE void count_cells(Place place, Window in, int bands, int levels, real lowest,
                        real levels_per_unit, int columns, int cell_width, int cell_height,
                        int width, int height, Kit kit) {
  const int cell = place.y / cell_height * columns + place.x / cell_width;
  const int x = reflected_at_end(place.x, width);
  const int y = reflected_at_end(place.y, height);
  FOR_BANDS(bands) {
    const real value = *sample_at(in, x, y, band);
    if (!is_missing(value)) {
      add_to_counter(
          kit, (cell * bands + band) * levels + level_of(value, lowest, levels_per_unit, levels),
          1);
    }
  }
}
