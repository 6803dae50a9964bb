// Turns a chunk's tiles into quantised coefficients, with a work-item for each block.

// The weights of red, green and blue in Y, Cb and Cr, and an offset that also rounds.
__constant int4 ycbcr_weights[3] = {(int4)(19595, 38470, 7471, 32768),
                                    (int4)(-11059, -21709, 32768, (128 << 16) + 32767),
                                    (int4)(32768, -27439, -5329, (128 << 16) + 32767)};

// Returns eight samples of a component, from column `x` of row `y` of its own grid.
INLINE int8 component_row(const Tile* tile, __global const Scan* scan, int component, int x,
                          int y) {
  const int step = scan->components[0].across / scan->components[component].across;
  const bool is_ycbcr = scan->is_ycbcr;
  const int4 weights = ycbcr_weights[min(component, 2)];
  const int top = min(y, divide_up(tile->rows, step) - 1) * step;
  int sums[8] = {0};
  for (int part = 0; part < step * step; part++) {
#pragma unroll
    for (int column = 0; column < 8; column++) {
      __global const uchar* pixel = pixel_at(tile, (x + column) * step + part % 2, top + part / 2);
      sums[column] +=
          is_ycbcr
              ? (pixel[0] * weights.x + pixel[1] * weights.y + pixel[2] * weights.z + weights.w) >>
                    16
              : pixel[component];
    }
  }
  // The rounding of a mean alternates, so that it has no bias.
  return step == 1 ? vload8(0, sums) : (vload8(0, sums) + (int8)(1, 2, 1, 2, 1, 2, 1, 2)) / 4;
}

__kernel void jpeg_forward(__global const Scan* scan, __global const uchar* restrict samples,
                           int4 chunk, __global Block* restrict blocks) {
  const Tile tile = tile_at(get_global_id(1), scan, samples, chunk);
  const int index = get_global_id(0);
  if (index >= blocks_in_rows(scan, tile.rows)) {
    return;
  }
  const int phase = index % mcu_blocks(scan);
  const int component = component_at(scan, phase);
  const int2 corner = corner_of_block(scan, index / mcu_blocks(scan), phase);

  int rows[64];
  for (int y = 0; y < 8; y++) {
    const int8 row = component_row(&tile, scan, component, corner.x, corner.y + y) - 128;
    vstore8(descaled(forward_dct(row), COSINE_BITS - BETWEEN_PASSES_BITS), y, rows);
  }
  int transposed[64];
#pragma unroll
  for (int x = 0; x < 8; x++) {
    vstore8(descaled(forward_dct(column_of(rows, x)), COSINE_BITS + BETWEEN_PASSES_BITS), x,
            transposed);
  }

  __global Block* block = blocks + get_global_id(1) * blocks_in_rows(scan, scan->height) + index;
  ulong nonzero = 0;
#pragma unroll 4
  for (int order = 0; order < 64; order++) {
    const int value = transposed[zigzag[order] % 8 * 8 + zigzag[order] / 8];
    // The transform's results are eight times too large.
    const uint divisor = 8 * scan->components[component].quantisers[zigzag[order]];
    const int magnitude = (abs(value) + divisor / 2) / divisor;
    block->coefficients[order] = value < 0 ? -magnitude : magnitude;
    nonzero = 2 * nonzero + (magnitude != 0);
  }
  block->nonzero = nonzero;
}
