// One work-group decides which tiles go to the host, gives every block its place in the packed
// buffer, and writes the index and the two ends of each stream.

#define HEADER_BYTES (GZIP ? 10 : 2)
#define TRAILER_BYTES (GZIP ? 8 : 4)

// A tile goes to the host if matches would save at least both of these amounts. The estimate runs a
// little low.
#define WORTHWHILE_PERCENT_OF_STREAM 6
#define WORTHWHILE_BYTES(tile_bytes) (32 + (tile_bytes) / 512)

INLINE bool matches_are_worthwhile(ulong cost_with_runs, ulong cost_with_matches, uint stream_bytes,
                                   int tile_bytes) {
  if (cost_with_matches >= cost_with_runs) {
    return false;
  }
  const ulong saved_permille = (cost_with_runs - cost_with_matches) * 1000 / cost_with_runs;
  return saved_permille >= 10 * WORTHWHILE_PERCENT_OF_STREAM &&
         stream_bytes * saved_permille / 1000 >= WORTHWHILE_BYTES(tile_bytes);
}

// Returns a tile's entry, except for its offset.
INLINE Entry size_up(__global const Record* records, int tile_bytes) {
  uint bytes = HEADER_BYTES + TRAILER_BYTES;
  ulong cost_with_runs = 0;
  ulong cost_with_matches = 0;
  for (int index = 0; index < divide_up(tile_bytes, BLOCK_BYTES); index++) {
    bytes += records[index].bytes;
    cost_with_runs += records[index].cost_with_runs;
    cost_with_matches += records[index].cost_with_matches;
  }
  const bool for_host =
      matches_are_worthwhile(cost_with_runs, cost_with_matches, bytes, tile_bytes);
  const Entry entry = {0, for_host ? tile_bytes : bytes, for_host};
  return entry;
}

INLINE void place_for_host(__global Record* records, int tile_bytes, uint offset) {
  for (int index = 0; index < divide_up(tile_bytes, BLOCK_BYTES); index++) {
    records[index].form = FOR_HOST;
    records[index].offset = offset + index * BLOCK_BYTES;
  }
}

INLINE void place_gzip(__global Record* records, int tile_bytes, __global uchar* packed,
                       uint offset) {
  // The header names deflate, no time, the fastest level and no operating system.
  vstore8((uchar8)(0x1F, 0x8B, 8, 0, 0, 0, 0, 0), 0, packed + offset);
  vstore2((uchar2)(4, 255), 4, packed + offset);
  offset += HEADER_BYTES;
  uint crc = ~0u;
  for (int index = 0; index < divide_up(tile_bytes, BLOCK_BYTES); index++) {
    crc ^= records[index].sum;
    records[index].offset = offset;
    offset += records[index].bytes;
  }
  vstore8(as_uchar8((uint2)(crc, tile_bytes)), 0, packed + offset);
}

INLINE void place_zlib(__global Record* records, int tile_bytes, __global uchar* packed,
                       uint offset) {
  vstore2((uchar2)(0x78, 0x01), 0, packed + offset);  // A window of 32 KiB; the fastest level.
  offset += HEADER_BYTES;
  uint sum = 1;
  uint weighted_sum = 0;
  for (int start = 0; start < tile_bytes; start += BLOCK_BYTES) {
    __global Record* record = records + start / BLOCK_BYTES;
    weighted_sum += block_at(0, start, tile_bytes).bytes * sum + record->weighted_sum;
    weighted_sum %= ADLER_MODULUS;
    sum = (sum + record->sum) % ADLER_MODULUS;
    record->offset = offset;
    offset += record->bytes;
  }
  vstore4(as_uchar4(weighted_sum << 16 | sum).wzyx, 0, packed + offset);
}

__kernel void deflate_place(__global Record* records, int tile_bytes, __global uchar* packed,
                            int tiles) {
  __local Amounts amounts;

  __global Entry* index = (__global Entry*)packed;
  const int blocks = divide_up(tile_bytes, BLOCK_BYTES);
  const Share share = share_of(tiles);
  uint share_bytes = 0;
  for (int tile = share.first; tile < share.end; tile++) {
    index[tile] = size_up(records + tile * blocks, tile_bytes);
    share_bytes += aligned(index[tile].bytes);
  }

  uint offset = tiles * sizeof(Entry) + sums_of(share_bytes, &amounts).before;
  for (int tile = share.first; tile < share.end; tile++) {
    index[tile].offset = offset;
    if (index[tile].for_host) {
      place_for_host(records + tile * blocks, tile_bytes, offset);
    } else if (GZIP) {
      place_gzip(records + tile * blocks, tile_bytes, packed, offset);
    } else {
      place_zlib(records + tile * blocks, tile_bytes, packed, offset);
    }
    offset += aligned(index[tile].bytes);
  }
}
