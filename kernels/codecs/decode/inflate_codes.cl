// Reads the header of a deflate block (RFC 1951), and builds the tables of its two Huffman codes.

#define END_OF_BLOCK 256
#define LITERAL_SYMBOLS 286  // Literals, the end of the block, and the lengths of matches.
#define DISTANCE_SYMBOLS 30
#define HEADER_SYMBOLS 19
// The fixed codes each have two more symbols, which no stream may use.
#define FIXED_LITERAL_SYMBOLS 288
#define FIXED_DISTANCE_SYMBOLS 32
#define LONGEST_CODE 15
#define LONGEST_HEADER_CODE 7

#define LITERAL_TABLE_BITS 11
#define DISTANCE_TABLE_BITS 9

// The longest header lists every code length with 14 bits.
#define LONGEST_HEADER_BITS (17 + 3 * HEADER_SYMBOLS + 14 * (LITERAL_SYMBOLS + DISTANCE_SYMBOLS))

enum BlockType { STORED_BLOCK, FIXED_BLOCK, DYNAMIC_BLOCK };

enum Alphabet { HEADER, LITERALS, DISTANCES };

// What the next bits of a stream mean, packed from the lowest bit:
//   4 bits   the length of the code, or 0 if a table cannot tell
//   4 bits   the number of extra bits after it
//   8 bits   a Meaning
//   16 bits  the literal or the header's symbol, or the least length or distance
// If the length is 0, the last field has the rank that match_from() goes on with.
typedef uint Match;
enum Meaning { LITERAL, COPY, BLOCK_END, NONSENSE };

INLINE Match match_of(uint value, enum Meaning meaning, uint extra_bits, uint length) {
  return value << 16 | meaning << 8 | extra_bits << 4 | length;
}

INLINE uint length_of(Match match) {
  return match & 15;
}

INLINE uint extra_bits_of(Match match) {
  return match >> 4 & 15;
}

INLINE enum Meaning meaning_of(Match match) {
  return match >> 8 & 0xff;
}

INLINE uint value_of(Match match) {
  return match >> 16;
}

// The symbols of a copy's length or distance come in groups of `1 << group_bits` that have equally
// many extra bits.
INLINE Match match_of_copy(uint rank, uint group_bits, uint least, uint length) {
  const uint extra_bits = max(rank >> group_bits, 1U) - 1;
  return match_of(least + ((rank - (extra_bits << group_bits)) << extra_bits), COPY, extra_bits,
                  length);
}

INLINE Match match_of_symbol(enum Alphabet alphabet, uint symbol, uint length) {
  if (symbol >= (alphabet == DISTANCES ? DISTANCE_SYMBOLS : LITERAL_SYMBOLS)) {
    return match_of(0, NONSENSE, 0, length);
  }
  if (alphabet == DISTANCES) {
    return match_of_copy(symbol, 1, 1, length);
  }
  if (symbol <= END_OF_BLOCK) {
    return match_of(symbol, symbol == END_OF_BLOCK ? BLOCK_END : LITERAL, 0, length);
  }
  return symbol == LITERAL_SYMBOLS - 1 ? match_of(258, COPY, 0, length)
                                       : match_of_copy(symbol - END_OF_BLOCK - 1, 2, 3, length);
}

// A canonical Huffman code.
typedef struct {
  uint counts[LONGEST_CODE + 1];          // The number of codes of each length.
  uint tabled_codes;                      // The number that are short enough for the table.
  ushort symbols[FIXED_LITERAL_SYMBOLS];  // In the order of their codes.
} Code;

// A table gives the Match for the next few bits of a stream.
typedef struct {
  Code literals;
  Code distances;  // While a header is read, the header's own code takes the place of this one.
  Match literal_table[1 << LITERAL_TABLE_BITS];
  Match distance_table[1 << DISTANCE_TABLE_BITS];
  uchar lengths[FIXED_LITERAL_SYMBOLS + FIXED_DISTANCE_SYMBOLS];
  uint header_end;  // The position after the header, or 0 if the header is invalid.
} Codes;

INLINE uint low_bits(uint bits, uint count) {
  return bits & ((1 << count) - 1);
}

// Returns the 32 bits that start at bit `position`.
INLINE uint peek(__local const uint* words, uint position) {
  return (uint)(upsample(words[position / 32 + 1], words[position / 32]) >> position % 32);
}

// Matches a code of more than `known_bits` and at most `most_bits`, one bit at a time. `rank` is
// the rank of the known bits among those that begin with no code, and `shorter_codes` counts the
// codes that they rule out.
INLINE Match match_from(__local const Code* code, enum Alphabet alphabet, uint bits, int known_bits,
                        int most_bits, uint rank, uint shorter_codes) {
  for (int length = known_bits + 1; length <= most_bits; length++) {
    rank = 2 * rank + (bits >> (length - 1) & 1);
    const uint count = code->counts[length];
    if (rank < count) {
      return match_of_symbol(alphabet, code->symbols[shorter_codes + rank], length);
    }
    rank -= count;
    shorter_codes += count;
  }
  return match_of(rank, NONSENSE, 0, 0);
}

INLINE Match match_code(__local const Code* code, enum Alphabet alphabet,
                        __local const Match* table, int table_bits, uint bits) {
  const Match match = table[low_bits(bits, table_bits)];
  return length_of(match) != 0 ? match
                               : match_from(code, alphabet, bits, table_bits, LONGEST_CODE,
                                            value_of(match), code->tabled_codes);
}

// Builds the code with these lengths, and returns whether it is valid: complete, or with at most
// one symbol, whose code is one bit. Every work-item must call it.
INLINE bool build_code(__local Code* code, enum Alphabet alphabet, __local const uchar* lengths,
                       int symbols, __local Match* table, int table_bits) {
  FOR_EACH(length, LONGEST_CODE + 1) {
    code->counts[length] = 0;
  }
  local_barrier();
  FOR_EACH(symbol, symbols) {
    // Unused symbols wrap around, and come last.
    const uint length = lengths[symbol];
    int rank = 0;
    for (int other = 0; other < symbols; other++) {
      rank += (lengths[other] - 1U) * 512 + other < (length - 1) * 512 + symbol;
    }
    code->symbols[rank] = symbol;
    add_to(code->counts + length, 1);
  }
  local_barrier();
  FOR_EACH(bits, symbols > 0 ? 1 << table_bits : 0) {
    table[bits] = match_from(code, alphabet, bits, 0, table_bits, 0, 0);
  }
  uint used = 0;
  uint tabled_codes = 0;
  for (int length = 1; length <= LONGEST_CODE; length++) {
    used += code->counts[length] << (LONGEST_CODE - length);
    tabled_codes += length <= table_bits ? code->counts[length] : 0;
  }
  if (is_first_item()) {
    code->tabled_codes = tabled_codes;
  }
  const bool is_trivial = code->counts[1] <= 1 && code->counts[0] + code->counts[1] == symbols;
  local_barrier();
  return used == 1 << LONGEST_CODE || is_trivial;
}

// Reads `count` code lengths. Returns the position after them, or 0 if they are invalid.
INLINE uint read_lengths(__local Codes* codes, __local const uint* words, uint position,
                         int count) {
  uint previous = 0;
  for (int done = 0; done < count;) {
    const uint bits = peek(words, position);
    const Match match = codes->distance_table[low_bits(bits, LONGEST_HEADER_CODE)];
    const uint symbol = value_of(match);
    position += length_of(match);
    if (length_of(match) != 0 && symbol <= LONGEST_CODE) {
      codes->lengths[done++] = previous = symbol;
      continue;
    }
    // Symbol 16 repeats the previous length, and 17 and 18 repeat 0.
    const uint extra_bits = symbol == 18 ? 7 : symbol - 14;
    const int end =
        done + (symbol == 18 ? 11 : 3) + low_bits(bits >> length_of(match), extra_bits % 8);
    if (length_of(match) == 0 || end > count || (symbol == 16 && done == 0)) {
      return 0;
    }
    position += extra_bits;
    previous = symbol == 16 ? previous : 0;
    while (done < end) {
      codes->lengths[done++] = previous;
    }
  }
  return position;
}

__constant uchar header_symbol_order[HEADER_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                        11, 4,  12, 3, 13, 2, 14, 1, 15};

INLINE uint fixed_length(int symbol) {
  if (symbol >= FIXED_LITERAL_SYMBOLS) {
    return 5;
  }
  return symbol < 144 || symbol >= 280 ? 8 : symbol < END_OF_BLOCK ? 9 : 7;
}

// Builds the codes of a block whose type ends at `position`. Returns the position after its
// header, or 0 if the header is invalid. Every work-item must call it.
INLINE uint read_codes(__local Codes* codes, __local const uint* words, uint position,
                       enum BlockType type) {
  const bool is_fixed = type == FIXED_BLOCK;
  const uint sizes = peek(words, position);
  const int literals = is_fixed ? FIXED_LITERAL_SYMBOLS : 257 + low_bits(sizes, 5);
  const int distances = is_fixed ? FIXED_DISTANCE_SYMBOLS : 1 + low_bits(sizes >> 5, 5);
  const int listed = 4 + low_bits(sizes >> 10, 4);
  FOR_EACH(index, HEADER_SYMBOLS) {
    codes->lengths[header_symbol_order[index]] =
        index < listed ? low_bits(peek(words, position + 14 + 3 * index), 3) : 0;
  }
  const bool has_header = build_code(&codes->distances, HEADER, codes->lengths, HEADER_SYMBOLS,
                                     codes->distance_table, LONGEST_HEADER_CODE) &&
                          literals <= LITERAL_SYMBOLS && distances <= DISTANCE_SYMBOLS;
  FOR_EACH(symbol, is_fixed ? literals + distances : 0) {
    codes->lengths[symbol] = fixed_length(symbol);
  }
  if (is_first_item()) {
    codes->header_end = type < DYNAMIC_BLOCK ? position : 0;
    if (has_header && type == DYNAMIC_BLOCK) {
      codes->header_end =
          read_lengths(codes, words, position + 14 + 3 * listed, literals + distances);
    }
  }
  local_barrier();
  const uint end = codes->header_end;
  const bool has_codes = end != 0 && type != STORED_BLOCK;
  const bool has_literals =
      build_code(&codes->literals, LITERALS, codes->lengths, has_codes ? literals : 0,
                 codes->literal_table, LITERAL_TABLE_BITS);
  const bool has_distances =
      build_code(&codes->distances, DISTANCES, codes->lengths + literals, has_codes ? distances : 0,
                 codes->distance_table, DISTANCE_TABLE_BITS);
  return has_literals && has_distances ? end : 0;
}
