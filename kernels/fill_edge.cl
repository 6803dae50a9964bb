// Extends an image beyond its edges, in the buffer that a window is about to read.
#include "edges.cl"

// `image` is the width, height and bands.
INLINE void fill_edge_row(Window window, int4 image, int4 edge, int y, int left, int right,
                          int band) {
  const int mode = edge.s0;
  const int from_y = edge_source(y, image.s1, mode);
  const real constant_value = band >= edge.s1 && band < edge.s2 ? 1 : 0;
  int x = left;
  for (; LANES > 1 && x >= 0 && x + LANES <= min(right, image.s0); x += LANES) {
    const vreal values =
        mode == EDGE_ZERO ? (vreal)constant_value : load_lanes(sample_at(window, x, from_y, band));
    store_lanes(values, sample_at(window, x, y, band));
  }
  for (; x < right; x++) {
    const int from_x = edge_source(x, image.s0, mode);
    *sample_at(window, x, y, band) =
        mode == EDGE_ZERO ? constant_value : *sample_at(window, from_x, from_y, band);
  }
}

// Fills `area`, which lies outside the image. `edge` holds the members of a graph::Edge.
__kernel void fill_edge(int4 area, __global real* samples, int4 shape, int4 image, int4 edge) {
  const Window window = window_on(samples, shape);
  const Bounds item = item_bounds(area, own_cell(), ITEM_WIDTH, ITEM_HEIGHT);
  for (int band = 0; band < image.s2; band++) {
    for (int y = item.top; y < item.bottom; y++) {
      fill_edge_row(window, image, edge, y, item.left, item.right, band);
    }
  }
}
