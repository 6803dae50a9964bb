// Reads the entropy-coded blocks of a JPEG scan, from any position in it.

#define TABLE_BITS 9
#define SIXTEEN_ZEROS 0xf0
#define FIRST_RESTART_MARKER 0xd0
#define END_MARKER 0xd9
#define NO_MARKER -1

// The code of one HuffmanTable.
typedef struct {
  // For the next TABLE_BITS: the symbol times 32 plus the length of its code, or 0 if that is
  // longer.
  ushort matches[1 << TABLE_BITS];
  // For each length less one: the first 16 bits that begin with a longer code, and the difference
  // between a code and the index of its symbol.
  int limits[LONGEST_CODE];
  int shifts[LONGEST_CODE];
  uchar symbols[256];
} Code;

typedef struct {
  Code codes[2 * MOST_COMPONENTS];
  uchar components[MOST_MCU_BLOCKS];  // The component of each block of an MCU.
  int mcu_blocks;
} Codes;

// Matches 16 bits to a code whose length is from `shortest` to `longest`, as Code::matches does.
INLINE uint match_slowly(__local const Code* code, int bits, int shortest, int longest) {
  for (int length = shortest; length <= longest; length++) {
    if (bits < code->limits[length - 1]) {
      return code->symbols[(bits >> (LONGEST_CODE - length)) - code->shifts[length - 1]] << 5 |
             length;
    }
  }
  return 0;
}

// The host has checked that the scan's tables are valid. Every work-item must call this.
INLINE void build_codes(__local Codes* codes, __global const Scan* scan) {
  const int count = 2 * scan->component_count;
  FOR_EACH(table, count) {
    int next_code = 0;
    int next_index = 0;
    for (int index = 0; index < LONGEST_CODE; index++) {
      const int of_length = scan->components[table / 2].huffman[table % 2].counts[index];
      codes->codes[table].shifts[index] = next_code - next_index;
      codes->codes[table].limits[index] = (next_code + of_length) << (LONGEST_CODE - 1 - index);
      next_code = 2 * (next_code + of_length);
      next_index += of_length;
    }
  }
  FOR_EACH(index, count * 256) {
    const int table = index / 256;
    codes->codes[table].symbols[index % 256] =
        scan->components[table / 2].huffman[table % 2].symbols[index % 256];
  }
  FOR_EACH(phase, mcu_blocks(scan)) {
    codes->components[phase] = component_at(scan, phase);
  }
  if (is_first_item()) {
    codes->mcu_blocks = mcu_blocks(scan);
  }
  local_barrier();
  FOR_EACH(index, count << TABLE_BITS) {
    __local Code* code = codes->codes + (index >> TABLE_BITS);
    const int bits = index % (1 << TABLE_BITS);
    code->matches[bits] = match_slowly(code, bits << (LONGEST_CODE - TABLE_BITS), 1, TABLE_BITS);
  }
  local_barrier();
}

// Where a block starts: the position of its first bit times 16, plus its index in its MCU.
typedef ulong Cursor;

INLINE Cursor cursor_at_byte(uint byte) {
  return (Cursor)byte * 8 * 16;
}

typedef struct {
  __global const uchar* bytes;
  uint size;
  uint next;   // The next byte to load.
  ulong bits;  // The loaded bits, from the highest. Zeros follow them.
  int count;   // The number of those bits. It is negative once a block has run into a marker.
  uint
      stuffed;  // A bit for each byte that was loaded, the last lowest: whether a zero followed it.
  int marker;   // The marker at `next`, once loading has met it. The end of the data counts as 0.
  int phase;    // The index of the next block in its MCU.
  uint4 dc;     // The sum of each component's DC differences.
} Reader;

// Loads at least the 31 bits that a symbol may take, unless a marker comes first.
INLINE void load_bits(Reader* reader) {
  while (reader->count < 32 && reader->marker == NO_MARKER) {
    if (reader->next + 1 >= reader->size) {
      reader->marker = 0;
      break;
    }
    const uint byte = reader->bytes[reader->next];
    const bool is_escape = byte == 0xff;
    if (is_escape && reader->bytes[reader->next + 1] != 0) {
      reader->marker = reader->bytes[reader->next + 1];
      break;
    }
    reader->bits |= (ulong)byte << (56 - reader->count);
    reader->count += 8;
    reader->stuffed = 2 * reader->stuffed + is_escape;
    reader->next += 1 + is_escape;
  }
}

INLINE void skip_bits(Reader* reader, int count) {
  reader->bits <<= count;
  reader->count -= count;
}

INLINE Reader reader_at(__global const uchar* bytes, uint size, Cursor cursor) {
  Reader reader = {.bytes = bytes,
                   .size = size,
                   .next = cursor / 16 / 8,
                   .marker = NO_MARKER,
                   .phase = cursor % 16};
  load_bits(&reader);
  skip_bits(&reader, cursor / 16 % 8);
  return reader;
}

INLINE Cursor cursor_of(const Reader* reader) {
  const int stuffed = popcount(reader->stuffed & ((1 << divide_up(reader->count, 8)) - 1));
  return cursor_at_byte(reader->next - stuffed) - 16 * reader->count + reader->phase;
}

INLINE uint dc_of(const Reader* reader, int component) {
  const uint2 pair = component < 2 ? reader->dc.lo : reader->dc.hi;
  return component % 2 == 0 ? pair.x : pair.y;
}

// Reads one block. If `keeps`, it puts the AC coefficients that are not 0 into `block`. Returns
// whether the block is valid.
INLINE bool read_block(Reader* reader, __local const Codes* codes, bool keeps, short* block) {
  const int component = codes->components[reader->phase];
  reader->phase = reader->phase + 1 == codes->mcu_blocks ? 0 : reader->phase + 1;
  bool is_valid = true;
  for (int index = 0; index < 64; index++) {
    load_bits(reader);
    __local const Code* code = codes->codes + 2 * component + (index > 0);
    uint match = code->matches[reader->bits >> (64 - TABLE_BITS)];
    if (match == 0) {
      match = match_slowly(code, reader->bits >> (64 - LONGEST_CODE), TABLE_BITS + 1, LONGEST_CODE);
    }
    is_valid &= match != 0;
    // Bits that match no code end the block, and one of them is skipped, so that reading goes on.
    skip_bits(reader, max(match % 32, 1U));
    const uint symbol = match / 32;
    const int size = symbol % 16;
    const int magnitude = (uint)(reader->bits >> 48) >> (16 - size);
    const int value = 2 * magnitude >= 1 << size ? magnitude : magnitude + 1 - (1 << size);
    skip_bits(reader, size);
    if (index == 0) {
      reader->dc += (uint4)(value)&as_uint4((int4)(component) == (int4)(0, 1, 2, 3));
    } else if (size == 0 && symbol != SIXTEEN_ZEROS) {
      break;
    } else {
      index += symbol / 16;
      is_valid &= index < 64 || size == 0;
      if (keeps && index < 64) {
        block[index] = value;
      }
    }
  }
  return is_valid && reader->count >= 0;
}

// If only padding lies between a block and a marker, this passes the marker and returns it.
// Otherwise it returns NO_MARKER. Padding is bits of 1, which are no code.
INLINE int pass_marker(Reader* reader) {
  load_bits(reader);
  const int marker = reader->marker;
  if (reader->count >= 8 || (int)clz(~reader->bits) < reader->count) {
    return NO_MARKER;
  }
  *reader = reader_at(reader->bytes, reader->size, cursor_at_byte(reader->next + 2));
  return marker;
}
