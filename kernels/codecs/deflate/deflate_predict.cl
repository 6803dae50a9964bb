// TIFF's predictors, for a piece of 16 bytes at a time. A tile's row has a whole number of pieces,
// and so has each byte plane (the bytes of one significance) of a row of floats.

#define PIECE_BYTES 16

typedef struct {
  __global const uchar* samples;
  int row_bytes;
  int rows;
  int tile_row_bytes;
  int tile_rows;
  int sample_bytes;
  int bands;
} Chunk;

// The part of a tile's row that lies inside the chunk. All around it are zeros.
typedef struct {
  __global const uchar* start;
  int bytes;
} Row;

INLINE Row row_of_tile(Chunk chunk, int2 corner, int row_in_tile) {
  const int y = corner.y + row_in_tile;
  const Row row = {chunk.samples + min(y, chunk.rows - 1) * chunk.row_bytes + corner.x,
                   y < chunk.rows ? min(chunk.tile_row_bytes, chunk.row_bytes - corner.x) : 0};
  return row;
}

INLINE int streams_per_tile(int bands) {
  return GZIP ? bands : 1;
}

// Returns the tile's position in the chunk, in bytes across and rows down.
INLINE int2 corner_of_tile(Chunk chunk, int tile) {
  const int across = (chunk.row_bytes - 1) / chunk.tile_row_bytes + 1;
  return (int2)(tile % across * chunk.tile_row_bytes, tile / across * chunk.tile_rows);
}

INLINE uchar16 gather_piece(Row row, int first, int stride) {
  uchar bytes[PIECE_BYTES];
#pragma unroll
  for (int index = 0; index < PIECE_BYTES; index++) {
    const int place = first + index * stride;
    bytes[index] = place >= 0 && place < row.bytes ? row.start[place] : 0;
  }
  return vload16(0, bytes);
}

#if GZIP

INLINE uchar16 piece_of_band(Chunk chunk, Row row, int band, int column) {
  if (chunk.bands == 1 && column + PIECE_BYTES <= row.bytes) {
    return vload16(0, row.start + column);
  }
  uchar bytes[PIECE_BYTES];
#pragma unroll
  for (int index = 0; index < PIECE_BYTES; index++) {
    const int in_sample = index & (chunk.sample_bytes - 1);
    const int place =
        (column + index - in_sample) * chunk.bands + band * chunk.sample_bytes + in_sample;
    bytes[index] = place < row.bytes ? row.start[place] : 0;
  }
  return vload16(0, bytes);
}

#elif FLOAT_PREDICTOR

// Plane 0 holds the highest byte of each sample.
INLINE uchar16 piece_of_plane(Chunk chunk, Row row, int plane, int first_sample) {
  return gather_piece(row, (first_sample + 1) * chunk.sample_bytes - 1 - plane, chunk.sample_bytes);
}

INLINE uchar16 predict_piece(Chunk chunk, Row row, int column) {
  const int plane_bytes = chunk.tile_row_bytes / chunk.sample_bytes;
  const int plane = column / plane_bytes;
  const int sample = column % plane_bytes;
  uchar16 before = piece_of_plane(chunk, row, plane, sample - chunk.bands);
  if (sample < chunk.bands && plane > 0) {
    // A plane's first pixel follows the last pixel of the plane before.
    before |= piece_of_plane(chunk, row, plane - 1, sample - chunk.bands + plane_bytes);
  }
  return piece_of_plane(chunk, row, plane, sample) - before;
}

#else

INLINE uchar16 piece_of_row(Row row, int first) {
  if (first >= 0 && first + PIECE_BYTES <= row.bytes) {
    return vload16(0, row.start + first);
  }
  return gather_piece(row, first, 1);
}

INLINE uchar16 predict_piece(Chunk chunk, Row row, int column) {
  const uchar16 piece = piece_of_row(row, column);
  const uchar16 before = piece_of_row(row, column - chunk.bands * chunk.sample_bytes);
  if (chunk.sample_bytes == 4) {
    return as_uchar16(as_uint4(piece) - as_uint4(before));
  }
  if (chunk.sample_bytes == 2) {
    return as_uchar16(as_ushort8(piece) - as_ushort8(before));
  }
  return piece - before;
}

#endif

INLINE uint sum_of_lanes(ushort16 lanes) {
  const ushort8 eight = lanes.lo + lanes.hi;
  const ushort4 four = eight.lo + eight.hi;
  return four.x + four.y + four.z + four.w;
}

// A piece's part of Adler-32's two sums, where `bytes_to_end` counts from its first byte.
INLINE uint2 adler_sums(uchar16 piece, int bytes_to_end) {
  const ushort16 places = (ushort16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  const ushort16 bytes = convert_ushort16(piece);
  const uint sum = sum_of_lanes(bytes);
  return (uint2)(sum, (sum * bytes_to_end - sum_of_lanes(bytes * places)) % ADLER_MODULUS);
}

// Fills `predicted` with the block's bytes, and returns this work-item's part of their sums.
INLINE uint2 predict_block(Chunk chunk, Block block, __global uchar16* predicted) {
  const int streams = streams_per_tile(chunk.bands);
  const int2 corner = corner_of_tile(chunk, block.tile / streams);
  const int stream_row_bytes = chunk.tile_row_bytes / streams;
  uint2 sums = 0;
  FOR_EACH(index, block.bytes / PIECE_BYTES) {
    const int place = block.start + index * PIECE_BYTES;
    const Row row = row_of_tile(chunk, corner, place / stream_row_bytes);
#if GZIP
    const uchar16 piece = piece_of_band(chunk, row, block.tile % streams, place % stream_row_bytes);
#else
    const uchar16 piece = predict_piece(chunk, row, place % stream_row_bytes);
#endif
    predicted[index] = piece;
    sums += adler_sums(piece, block.bytes - index * PIECE_BYTES);
  }
  return sums;
}
