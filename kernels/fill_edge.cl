// Extends an image beyond its edges, in the buffer that a window is about to read.
#include "edges.cl"
#include "typed_windows.cl"

INLINE void fill_edge_row(TypedWindow window, int4 image, int4 edge, int y, int left, int right,
                          int band) {
  const int mode = edge.s0;
  const sample_distance from = sample_index(window, 0, edge_source(y, image.s1, mode), band);
  const sample_distance to = sample_index(window, 0, y, band);
  const real constant_value = band >= edge.s1 && band < edge.s2 ? 1 : 0;
  int x = left;
  for (; LANES > 1 && x >= 0 && x + LANES <= min(right, image.s0); x += LANES) {
    write_lanes(window, to + x,
                mode == EDGE_ZERO ? (vreal)constant_value : read_lanes(window, from + x));
  }
  for (; x < right; x++) {
    const int from_x = edge_source(x, image.s0, mode);
    write_sample(window, to + x,
                 mode == EDGE_ZERO ? constant_value : read_sample(window, from + from_x));
  }
}

INLINE void fill_edge_item(TypedWindow window, Bounds item, int4 image, int4 edge) {
  for (int band = 0; band < image.s2; band++) {
    for (int y = item.top; y < item.bottom; y++) {
      fill_edge_row(window, image, edge, y, item.left, item.right, band);
    }
  }
}

// Fills `area`, which lies outside the image. `image` is the width, the height, the bands and the
// bytes of a sample. `edge` holds the members of a graph::Edge.
__kernel void fill_edge(int4 area, __global real* samples, int4 shape, int4 image, int4 edge) {
  const Bounds item = item_bounds(area, own_cell(), ITEM_WIDTH, ITEM_HEIGHT);
  // Samples are only copied or cleared, so an unsigned type serves for the signed one too.
#define FILL_ITEM(T)                                                           \
  if (image.s3 == sizeof(T)) {                                                 \
    fill_edge_item(typed_window(samples, shape, TYPE_##T), item, image, edge); \
  }
  FOR_WINDOW_TYPES(FILL_ITEM)
  FILL_ITEM(real)
}
