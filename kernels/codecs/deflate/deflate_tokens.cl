// Turns a block into literals and runs, and its code lengths into the symbols of its header.
//
// A run is a match at distance 1. It belongs to the work-item in whose share it starts, however
// far it goes, so the tokens do not depend on how the block is shared out.

// Shorter runs cost more bits than their literals do.
#define SHORTEST_RUN 4

// A line has a mask, with a bit for each byte that repeats the one before it. Empty masks lie
// before and after those of the block.
#define LINE_BYTES 32
#define MASKS_BEFORE 1
#define MASKS_AFTER 4
#define MASKS (MASKS_BEFORE + BLOCK_BYTES / LINE_BYTES + MASKS_AFTER)

INLINE uint repeats_in_piece(uchar before, uchar16 piece) {
  const uchar16 earlier = (uchar16)(before, piece.s012, piece.s3456, piece.s789abcde);
  // The product gathers the lowest bit of each byte in the highest four bits.
  const uint4 nibbles = (as_uint4(piece == earlier) & 0x01010101u) * 0x10204080u >> 28;
  return nibbles.x | nibbles.y << 4 | nibbles.z << 8 | nibbles.w << 12;
}

INLINE uint repeats_in_line(__global const uint* words, int line) {
  __global const uchar16* pieces = (__global const uchar16*)words + 2 * line;
  const uchar16 first = pieces[0];
  const uchar before = line > 0 ? pieces[-1].sf : ~first.s0;
  return repeats_in_piece(before, first) | repeats_in_piece(first.sf, pieces[1]) << 16;
}

// Returns the mask of line 0, within `masks`. Every item must call it.
INLINE __local const uint* find_repeats(__global const uint* words, Block block,
                                        __local uint* masks) {
  const int lines = block.bytes / LINE_BYTES;
  FOR_EACH(index, MASKS_BEFORE + lines + MASKS_AFTER) {
    const int line = index - MASKS_BEFORE;
    masks[index] = line >= 0 && line < lines ? repeats_in_line(words, line) : 0;
  }
  local_barrier();
  return masks + MASKS_BEFORE;
}

// Returns a bit for each repeated byte that lies in a run of at least SHORTEST_RUN. The line starts
// at bit 16.
INLINE ulong bytes_in_runs(__local const uint* repeats, int line) {
  const ulong around =
      repeats[line - 1] >> 16 | (ulong)repeats[line] << 16 | (ulong)repeats[line + 1] << 48;
  ulong starts = around;
  for (int shift = 1; shift < SHORTEST_RUN; shift++) {
    starts &= around >> shift;
  }
  ulong covered = starts;
  for (int shift = 1; shift < SHORTEST_RUN; shift++) {
    covered |= starts << shift;
  }
  return covered;
}

INLINE int trailing_ones(uint mask) {
  return popcount(mask & ~(mask + 1));
}

INLINE int run_bytes(__local const uint* repeats, int line, int byte) {
  const int in_line = trailing_ones(repeats[line] >> byte);
  if (byte + in_line < LINE_BYTES) {
    return in_line;
  }
  int last = line + 1;
  while ((repeats[last] & repeats[last + 1] & repeats[last + 2] & repeats[last + 3]) == UINT_MAX) {
    last += 4;
  }
  while (repeats[last] == UINT_MAX) {
    last++;
  }
  return (last - line) * LINE_BYTES - byte + trailing_ones(repeats[last]);
}

INLINE Token length_token(int length) {
  if (length == LONGEST_MATCH) {
    return token_of(SYMBOLS - 1, 0, 0);
  }
  const uint above_least = length - 3;
  const uint extra_bits = floor_log2(above_least | 4) - 2;
  return token_of(END_OF_BLOCK + 1 + 4 * extra_bits + (above_least >> extra_bits),
                  above_least & ((1 << extra_bits) - 1), extra_bits);
}

INLINE void take_run(Coder* coder, int bytes) {
  while (bytes > 0) {
    // No match is shorter than three bytes, so leave at least that or nothing.
    const int length = bytes <= LONGEST_MATCH ? bytes : min(LONGEST_MATCH, bytes - 3);
    Token token = length_token(length);
    token.extra_bits++;  // The code of distance 1 is a single zero.
    take(coder, token);
    bytes -= length;
  }
}

INLINE void take_line(Coder* coder, __global const uint* words, __local const uint* repeats,
                      int line) {
  const ulong around = bytes_in_runs(repeats, line);
  const uint in_runs = (uint)(around >> 16);
  const uint run_starts = in_runs & ~(uint)(around >> 15);
  if (in_runs == UINT_MAX && run_starts == 0) {
    return;
  }
  for (int first = 0; first < LINE_BYTES; first += 4) {
    const uint word = words[(line * LINE_BYTES + first) / 4];
    if ((in_runs >> first & 0xf) == 0) {
      take_symbol(coder, word & 0xff);
      take_symbol(coder, word >> 8 & 0xff);
      take_symbol(coder, word >> 16 & 0xff);
      take_symbol(coder, word >> 24);
      continue;
    }
#pragma unroll 1
    for (int byte = first; byte < first + 4; byte++) {
      if ((in_runs >> byte & 1) == 0) {
        take_symbol(coder, word >> 8 * (byte - first) & 0xff);
      } else if ((run_starts >> byte & 1) != 0) {
        take_run(coder, run_bytes(repeats, line, byte));
      }
    }
  }
}

// Takes this work-item's share of a block.
INLINE void take_data(Coder* coder, __global const uint* words, Block block,
                      __local const uint* repeats) {
  const Share lines = share_of(block.bytes / LINE_BYTES);
  for (int line = lines.first; line < lines.end; line++) {
    take_line(coder, words, repeats, line);
  }
  if (is_last_item()) {
    take_symbol(coder, END_OF_BLOCK);
  }
}

INLINE void take_equal_lengths(Coder* coder, uint length, int count) {
  for (int left = count; left > 0;) {
    int taken = 1;
    Token token = token_of(length, 0, 0);
    if (length == 0 && left >= 11) {
      taken = min(left, 138);
      token = token_of(18, taken - 11, 7);
    } else if (length == 0 && left >= 3) {
      taken = left;
      token = token_of(17, taken - 3, 3);
    } else if (left >= 3 && left < count) {
      taken = min(left, 6);
      token = token_of(16, taken - 3, 2);
    }
    take(coder, token);
    left -= taken;
  }
}

// Takes this work-item's share of the header's list of code lengths.
INLINE void take_lengths(Coder* coder, __local const uchar* lengths) {
  const Share share = share_of(LISTED_LENGTHS);
  for (int first = share.first; first < share.end; first++) {
    if (first == 0 || lengths[first] != lengths[first - 1]) {
      int end = first + 1;
      while (end < LISTED_LENGTHS && lengths[end] == lengths[first]) {
        end++;
      }
      take_equal_lengths(coder, lengths[first], end - first);
    }
  }
}
