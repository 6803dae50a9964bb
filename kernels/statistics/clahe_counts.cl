#include "clahe_levels.cl"
#include "typed_windows.cl"

// The last cells reach beyond the image, where they count its reflection about its last pixel.
INLINE int reflected_at_end(int index, int size) {
  if (index < size) {
    return index;
  }
  const int period = max(2 * size - 2, 1);
  return index % period < size ? index % period : period - index % period;
}

INLINE void count_cells(Place place, TypedWindow in, int bands, int levels, real lowest,
                        real levels_per_unit, int columns, int cell_width, int cell_height,
                        int width, int height, Kit kit) {
  const int cell = place.y / cell_height * columns + place.x / cell_width;
  const int x = reflected_at_end(place.x, width);
  const int y = reflected_at_end(place.y, height);
  // Short integers with a level for each value need no arithmetic on reals.
  const int are_levels = holds_short_integers(in) && levels_per_unit == 1;
  FOR_BANDS(bands) {
    const real value = read_sample(in, sample_index(in, x, y, band));
    if (!is_missing(value)) {
      const int level = are_levels ? clamp((int)value - (int)lowest, 0, levels - 1)
                                   : level_of(value, lowest, levels_per_unit, levels);
      add_to_counter(kit, (cell * bands + band) * levels + level, 1);
    }
  }
}
