// Maps a position beyond an image's edge to the position whose sample it repeats.

enum { EDGE_CLAMP, EDGE_MIRROR, EDGE_ZERO };

INLINE int edge_source(int index, int size, int mode) {
  if (mode == EDGE_CLAMP) {
    return clamp(index, 0, size - 1);
  }
  const int folded = (index < 0 ? -1 - index : index) % (2 * size);
  return folded < size ? folded : 2 * size - 1 - folded;
}
