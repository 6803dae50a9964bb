#include "edges.cl"

// Returns the position in the image, before mirroring, of an index along the laid-out tiles.
INLINE int tile_source(int index, int tile, int halo) {
  const int side = tile + 2 * halo;
  return index / side * tile + index % side - halo;
}

// Lays out the tiles of an image of `width` by `height` side by side, each with its halo.
INLINE void lay_out_tiles(Place place, Window in, int bands, int tile, int halo, int width,
                          int height, vreal* out) {
  const int row = edge_source(tile_source(place.y, tile, halo), height, EDGE_MIRROR);
  const int first = tile_source(place.x, tile, halo);
  const int side = tile + 2 * halo;
  if (place.x % side + LANES <= side && first >= 0 && first + LANES <= width) {
    load_pixels(in, place_at(first, row), bands, out);
    return;
  }
  FOR_BANDS(bands) {
    RealLanes samples;
#pragma unroll 1
    for (int lane = 0; lane < LANES; lane++) {
      const int column = edge_source(tile_source(place.x + lane, tile, halo), width, EDGE_MIRROR);
      samples.lane[lane] = sample_for_lane(in, column, row, band);
    }
    out[band] = samples.all;
  }
}

// Makes a function's results nodata where every band of its input is or, with `by_band`, where the
// same band is.
INLINE void keep_missing_pixels(Place place, const vreal* results, const vreal* in, int bands,
                                int input_bands, int by_band, vreal* out) {
  vreal valid_bands = 0;
  FOR_BANDS(input_bands) {
    valid_bands += is_missing(in[band]) ? (vreal)0 : (vreal)1;
  }
  FOR_BANDS(bands) {
    if (by_band) {
      out[band] = is_missing(in[band]) ? NODATA : results[band];
    } else {
      out[band] = valid_bands > 0 ? results[band] : NODATA;
    }
  }
}
