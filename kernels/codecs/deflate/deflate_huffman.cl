// Deflate's codes for given lengths. Every work-item must call assign_codes.

INLINE uint reversed(uint code, int length) {
  uint result = 0;
  for (int bit = 0; bit < length; bit++) {
    result = 2 * result + (code >> bit & 1);
  }
  return result;
}

// Fills `entries` with deflate's canonical codes, which count up by length and then by symbol.
INLINE void assign_codes(__local const uchar* lengths, int symbols, __local uint* entries) {
  FOR_EACH(index, LONGEST_CODE) {
    const int length = index + 1;
    uint code = 0;
    for (int symbol = 0; symbol < symbols; symbol++) {
      const int other = lengths[symbol];
      code += other > 0 && other < length ? 1 << (length - other) : 0;
    }
    for (int symbol = 0; symbol < symbols; symbol++) {
      if (lengths[symbol] == length) {
        entries[symbol] = code++;
      }
    }
  }
  local_barrier();
  FOR_EACH(symbol, symbols) {
    const int length = lengths[symbol];
    entries[symbol] = length > 0 ? code_entry(reversed(entries[symbol], length), length) : 0;
  }
  local_barrier();
}
