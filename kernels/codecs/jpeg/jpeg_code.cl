// Huffman-codes the blocks of a tile, with a work-group for each tile. Each work-item has a run of
// blocks, and writes their bits where the lengths of all earlier runs add up to.

// DC and AC, for luminance and then for chrominance. Colours other than YCbCr use only the first
// two.
#define TABLES 4

// What this kernel tells the next about a tile.
typedef struct {
  uint bytes;          // Before stuffing. It is 0 if the codes did not fit.
  uint stuffed_bytes;  // With a zero after each 0xff.
  HuffmanTable tables[TABLES];
} Record;

typedef char record_fits_its_room[sizeof(Record) == TILE_RECORD_BYTES ? 1 : -1];

enum Action { COUNT, MEASURE, WRITE };

// Takes a sequence of symbols, and counts, measures or writes them.
typedef struct {
  enum Action action;
  // SYMBOLS entries for each table: a symbol's count when counting, and otherwise its code times 32
  // plus its length. A symbol's entry is the one after its value.
  __local uint* entries;
  uint position;         // In bits.
  __global uint* words;  // They start as zeros, since work-items share the ends of their runs.
  ulong waiting;         // The bits of the word at `position`, from the highest.
} Coder;

INLINE void flush_word(Coder* coder, uint word) {
  atomic_or(coder->words + word, as_uint(as_uchar8(coder->waiting).s7654));
  coder->waiting <<= 32;
}

// `count` is from 1 to 32.
INLINE void take_bits(Coder* coder, uint bits, uint count) {
  const uint end = coder->position % 32 + count;
  if (coder->action == WRITE) {
    coder->waiting |= (ulong)bits << (64 - end);
    if (end >= 32) {
      flush_word(coder, coder->position / 32);
    }
  }
  coder->position += count;
}

// Takes a run of zeros and the value after it. A value of 0 has no bits of its own.
INLINE void take_value(Coder* coder, int table, uint zeros, int value) {
  const uint size = 32 - clz(abs(value));
  __local uint* entry = coder->entries + table * SYMBOLS + 1 + 16 * zeros + size;
  if (coder->action == COUNT) {
    add_to(entry, 1);
  } else {
    const uint magnitude = (value - (value < 0)) & ((1 << size) - 1);
    take_bits(coder, *entry / 32 << size | magnitude, *entry % 32 + size);
  }
}

// How each block of an MCU is coded.
typedef struct {
  int mcu_blocks;
  uchar tables[MOST_MCU_BLOCKS];     // The index of its DC table.
  uchar distances[MOST_MCU_BLOCKS];  // How many blocks back the last of its component is.
} Phases;

INLINE void take_blocks(Coder* coder, __global const Block* blocks, Share share,
                        __local const Phases* phases) {
  for (int index = share.first; index < share.end; index++) {
    __global const Block* block = blocks + index;
    const int table = phases->tables[index % phases->mcu_blocks];
    const int previous = index - phases->distances[index % phases->mcu_blocks];
    ulong rest = block->nonzero << 1;
    take_value(coder, table, 0,
               block->coefficients[0] - (previous < 0 ? 0 : blocks[previous].coefficients[0]));
    int order = 0;
    while (rest != 0) {
      // Fifteen zeros and a value of 0 stand for sixteen zeros.
      const int zeros = min((int)clz(rest), 15);
      order += zeros + 1;
      rest <<= zeros + 1;
      take_value(coder, table + 1, zeros, block->coefficients[order]);
    }
    if (order < 63) {
      take_value(coder, table + 1, 0, 0);
    }
  }
}

// Makes the table that suits the counts, if it is wanted. Every work-item must call it.
INLINE void choose_table(__local HuffmanTable* table, bool is_wanted, __local uint* counts,
                         __local Tree* tree, __local uchar* lengths) {
  // No code may be all ones. So the first entry counts as the rarest symbol, and is then left out.
  if (is_first_item()) {
    counts[0] = 1;
  }
  choose_lengths(tree, counts, is_wanted ? SYMBOLS : 0, LONGEST_CODE, lengths);
  FOR_EACH(index, is_wanted ? LONGEST_CODE : 0) {
    table->counts[index] = tree->leaves_of_length[index + 1] - (lengths[0] == index + 1);
  }
  const int last_leaf = tree->leaves - 1;
  FOR_EACH(index, is_wanted ? 256 : 0) {
    table->symbols[index] = index < last_leaf ? tree->leaf_symbols[last_leaf - index] - 1 : 0;
  }
  local_barrier();
}

// Fills the entries of a Coder for one table.
INLINE void assign_codes(__local const HuffmanTable* table, __local uint* entries) {
  FOR_EACH(index, 256) {
    uint first_code = 0;
    int rest = index;
    int length = 1;
    for (; length <= LONGEST_CODE && rest >= table->counts[length - 1]; length++) {
      rest -= table->counts[length - 1];
      first_code = 2 * (first_code + table->counts[length - 1]);
    }
    if (length <= LONGEST_CODE) {
      entries[1 + table->symbols[index]] = (first_code + rest) * 32 + length;
    }
  }
}

INLINE uint count_escapes(__global const uint* words, Share share) {
  uint count = 0;
#pragma unroll 4
  for (int index = share.first; index < share.end; index++) {
    count += popcount(as_uint(as_uchar4(words[index]) == (uchar4)(0xff))) / 8;
  }
  return count;
}

// Each tile has `room_bytes` of `all_words`. Unless `chooses_tables`, the Scan's are used.
__kernel void jpeg_code(__global const Scan* scan, int4 chunk, __global const Block* all_blocks,
                        __global Record* records, __global uint* all_words, int room_bytes,
                        int chooses_tables) {
  __local uint entries[TABLES * SYMBOLS];
  __local HuffmanTable tables[TABLES];
  __local Tree tree;
  __local uchar lengths[SYMBOLS];
  __local Phases phases;
  __local Amounts amounts;

  const int tile = get_group_id(0);
  __global const Block* blocks = all_blocks + tile * blocks_in_rows(scan, scan->height);
  const Share share = share_of(blocks_in_rows(scan, tile_at(tile, scan, 0, chunk).rows));
  const int table_count = scan->is_ycbcr ? TABLES : 2;
  FOR_EACH(phase, mcu_blocks(scan)) {
    const int component = component_at(scan, phase);
    phases.tables[phase] = scan->is_ycbcr && component > 0 ? 2 : 0;
    phases.distances[phase] = phase > blocks_before(scan, component)
                                  ? 1
                                  : mcu_blocks(scan) + 1 - blocks_of(scan->components + component);
  }
  if (is_first_item()) {
    phases.mcu_blocks = mcu_blocks(scan);
  }
  FOR_EACH(index, TABLES * SYMBOLS) {
    entries[index] = 0;
  }
  FOR_EACH(table, TABLES) {
    tables[table] = scan->components[table / 2].huffman[table % 2];
  }
  local_barrier();

  if (chooses_tables) {
    Coder counter = {COUNT, entries};
    take_blocks(&counter, blocks, share, &phases);
  }
  local_barrier();
  for (int table = 0; table < TABLES; table++) {
    choose_table(tables + table, chooses_tables && table < table_count, entries + table * SYMBOLS,
                 &tree, lengths);
  }
  for (int table = 0; table < table_count; table++) {
    assign_codes(tables + table, entries + table * SYMBOLS);
  }
  local_barrier();

  Coder measurer = {MEASURE, entries};
  take_blocks(&measurer, blocks, share, &phases);
  const Sums bits = sums_of(measurer.position, &amounts);
  const int bytes = bits.total <= 8 * room_bytes ? divide_up(bits.total, 8) : 0;
  __global uint* words = all_words + tile * (room_bytes / 4);
  FOR_EACH(index, divide_up(bytes, 4)) {
    words[index] = 0;
  }
  global_barrier();
  if (bytes > 0) {
    Coder writer = {WRITE, entries, bits.before, words};
    take_blocks(&writer, blocks, share, &phases);
    const uint padding = -bits.total % 8;
    if (is_last_item() && padding > 0) {
      take_bits(&writer, (1 << padding) - 1, padding);
    }
    if (writer.waiting != 0) {
      flush_word(&writer, writer.position / 32);
    }
  }
  global_barrier();

  const uint escapes = sums_of(count_escapes(words, share_of(divide_up(bytes, 4))), &amounts).total;
  FOR_EACH(table, TABLES) {
    records[tile].tables[table] = tables[table];
  }
  if (is_first_item()) {
    records[tile].bytes = bytes;
    records[tile].stuffed_bytes = bytes + escapes;
  }
}
