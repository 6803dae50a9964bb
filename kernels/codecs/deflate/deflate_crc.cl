// gzip's CRC-32 (RFC 1952). It is linear, so each run of bytes gives a term of its own: the run's
// remainder, times x to the power of the bits that follow the run. Bit 31 holds x^0.

#define CRC_POLYNOMIAL 0xEDB88320u
#define CRC_ONE 0x80000000u

INLINE uint times_x(uint remainder) {
  return remainder >> 1 ^ (remainder & 1 ? CRC_POLYNOMIAL : 0);
}

INLINE uint crc_product(uint one, uint other) {
  uint product = 0;
  for (; one != 0; one <<= 1, other = times_x(other)) {
    product ^= one & CRC_ONE ? other : 0;
  }
  return product;
}

// Returns this work-item's term. The exclusive or of all of a tile's terms is the CRC's complement.
INLINE uint crc_term(__global const uint* words, Block block, int tile_bytes) {
  const Share share = share_of(block.bytes / 4);
  uint term = block.start == 0 && is_first_item() ? ~0u : 0;
  for (int index = share.first; index < share.end; index++) {
    term ^= words[index];
    for (int bit = 0; bit < 32; bit++) {
      term = times_x(term);
    }
  }
  uint power = CRC_ONE >> 8;
  for (int following = tile_bytes - block.start - 4 * share.end; following != 0; following >>= 1) {
    term = following & 1 ? crc_product(term, power) : term;
    power = crc_product(power, power);
  }
  return term;
}
