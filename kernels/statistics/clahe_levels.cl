// The image is cut into cells, each with a histogram and then a curve for each band. A row of the
// table of curves is a row of cells, and has their bands' curves one after another.

INLINE int level_of(real value, real lowest, real levels_per_unit, int levels) {
  const real level = (value - lowest) * levels_per_unit;
  const real without_fraction = 3 * (real)((MASK)1 << (REAL_BITS == 64 ? 51 : 22));
  const real nearest = (level + without_fraction) - without_fraction;
  return level > 0 ? (level < levels - 1 ? (int)nearest : levels - 1) : 0;
}

// Gives level_of() for each lane.
INLINE vint levels_of(vreal values, real lowest, real levels_per_unit, int levels) {
  const vreal level = greater((values - lowest) * levels_per_unit, (vreal)0);
  return CONVERT(int, nearest_whole(lesser(level, (vreal)(levels - 1))));
}
