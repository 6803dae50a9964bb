// Copies the pixels that a chunk reads from the blocks of the tile cache, into rows with no gap. A
// work-item has one column of bytes in ITEM_ROWS rows.
//
// `area` is the chunk's rectangle, measured from the corner of the first block that it touches.
// `blocks` is the size of a block, followed by the number of blocks across the area. Widths are in
// bytes. `offsets` has the position of each of those blocks in the cache, row by row.
__kernel void gather_blocks(__global const uchar* restrict cache,
                            __global const uint* restrict offsets, __global uchar* restrict samples,
                            int4 area, int4 blocks) {
  const int x = get_global_id(0);
  const int first_y = get_global_id(1) * ITEM_ROWS;
  if (x >= area.z) {
    return;
  }
  const int column = (area.x + x) / blocks.x;
  const int x_in_block = (area.x + x) % blocks.x;
  int row = (area.y + first_y) / blocks.y;
  int y_in_block = (area.y + first_y) % blocks.y;
#pragma unroll 4
  for (int y = first_y; y < min(first_y + ITEM_ROWS, area.w); y++) {
    samples[y * area.z + x] =
        cache[offsets[row * blocks.z + column] + y_in_block * blocks.x + x_in_block];
    const bool leaves_block = ++y_in_block == blocks.y;
    row += leaves_block;
    y_in_block = leaves_block ? 0 : y_in_block;
  }
}
