// A Coder takes a sequence of symbols, and counts, measures or writes them. One traversal of a
// block serves all three purposes, so they cannot disagree.

// Writes bits into a zeroed buffer. Its first and last words may be shared with another work-item.
typedef struct {
  __global uint* word;
  ulong waiting;
  uint waiting_bits;
  bool word_is_shared;
} BitWriter;

INLINE BitWriter writer_at(__global uint* packed, uint byte, uint bits_further) {
  const uint bits = byte % 4 * 8 + bits_further;
  const BitWriter writer = {packed + byte / 4 + bits / 32, 0, bits % 32, true};
  return writer;
}

// `bits` is at most 32.
INLINE void write_bits(BitWriter* writer, uint value, uint bits) {
  writer->waiting |= (ulong)value << writer->waiting_bits;
  writer->waiting_bits += bits;
  if (writer->waiting_bits >= 32) {
    if (writer->word_is_shared) {
      atomic_or(writer->word, (uint)writer->waiting);
    } else {
      *writer->word = (uint)writer->waiting;
    }
    writer->word++;
    writer->waiting >>= 32;
    writer->waiting_bits -= 32;
    writer->word_is_shared = false;
  }
}

INLINE void skip_to_byte(BitWriter* writer) {
  write_bits(writer, 0, -writer->waiting_bits % 8);
}

INLINE void finish_writing(BitWriter* writer) {
  if (writer->waiting != 0) {
    atomic_or(writer->word, (uint)writer->waiting);
  }
}

// A symbol, and the plain bits that follow its code.
typedef struct {
  uint symbol;
  uint extra;
  uint extra_bits;
} Token;

INLINE Token token_of(uint symbol, uint extra, uint extra_bits) {
  const Token token = {symbol, extra, extra_bits};
  return token;
}

// Packs a code, in the order in which it is written (lowest bit first), with its length in the
// upper half.
INLINE uint code_entry(uint code, uint length) {
  return code | length << 16;
}

enum Action { COUNT, MEASURE, WRITE };

typedef struct {
  enum Action action;
  __local uint* table;  // Each symbol's count when counting, and otherwise its code entry.
  uint bits;            // The bits taken so far. Counting knows only the extra bits.
  BitWriter writer;
} Coder;

INLINE Coder coder_to(enum Action action, __local uint* table) {
  const Coder coder = {action, table};
  return coder;
}

INLINE void take(Coder* coder, Token token) {
  if (coder->action == COUNT) {
    add_to(coder->table + token.symbol, 1);
    coder->bits += token.extra_bits;
    return;
  }
  const uint entry = coder->table[token.symbol];
  const uint length = entry >> 16;
  coder->bits += length + token.extra_bits;
  if (coder->action == WRITE) {
    write_bits(&coder->writer, (entry & 0xffff) | token.extra << length, length + token.extra_bits);
  }
}

INLINE void take_symbol(Coder* coder, uint symbol) {
  take(coder, token_of(symbol, 0, 0));
}
