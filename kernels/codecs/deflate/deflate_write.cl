// The last kernel: writes each block at its place. Every work-item measures its share first, and
// so learns at which bit the share starts.

#define STORED_TYPE 0
#define DYNAMIC_TYPE 2

__constant uchar header_order[HEADER_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                 11, 4,  12, 3, 13, 2, 14, 1, 15};

typedef struct {
  uint entries[SYMBOLS];
  uint header_entries[HEADER_SYMBOLS];
  uchar lengths[LISTED_LENGTHS];
  uchar header_lengths[HEADER_SYMBOLS];
} Codes;

INLINE void write_stored_header(BitWriter* writer, bool is_last, uint bytes) {
  write_bits(writer, is_last | STORED_TYPE << 1, 3);
  skip_to_byte(writer);
  write_bits(writer, bytes | ~bytes << 16, 32);
}

INLINE void copy_block(__global const uint* words, Block block, __global uint* packed,
                       uint offset) {
  const Share share = share_of(block.bytes / 4);
  BitWriter writer = writer_at(packed, offset + 4 * share.first, 0);
  for (int index = share.first; index < share.end; index++) {
    write_bits(&writer, words[index], 32);
  }
  finish_writing(&writer);
}

INLINE void store_block(__global const uint* words, Block block, __global uint* packed,
                        uint offset) {
  if (is_first_item()) {
    BitWriter writer = writer_at(packed, offset, 0);
    write_stored_header(&writer, block.is_last, block.bytes);
    finish_writing(&writer);
  }
  copy_block(words, block, packed, offset + STORED_HEADER_BYTES);
}

INLINE void load_codes(__global const Record* record, __local Codes* codes) {
  FOR_EACH(index, LISTED_LENGTHS) {
    codes->lengths[index] = record->lengths[index];
  }
  FOR_EACH(symbol, HEADER_SYMBOLS) {
    codes->header_lengths[symbol] = record->header_lengths[symbol];
  }
  local_barrier();
  assign_codes(codes->lengths, SYMBOLS, codes->entries);
  assign_codes(codes->header_lengths, HEADER_SYMBOLS, codes->header_entries);
}

INLINE void write_preamble(__local const Codes* codes, Block block, BitWriter writer) {
  write_bits(&writer, block.is_last | DYNAMIC_TYPE << 1, 3);
  write_bits(&writer, SYMBOLS - 257, 5);
  write_bits(&writer, LISTED_LENGTHS - SYMBOLS - 1, 5);
  write_bits(&writer, HEADER_SYMBOLS - 4, 4);
  for (int index = 0; index < HEADER_SYMBOLS; index++) {
    write_bits(&writer, codes->header_lengths[header_order[index]], 3);
  }
  finish_writing(&writer);
}

// Where this work-item's shares of the header and of the data start, in bits from the block's
// start.
typedef struct {
  uint header;
  uint data;
} Starts;

INLINE void write_coded(__global const uint* words, Block block, __local const uint* repeats,
                        __local Codes* codes, __global uint* packed, uint offset, Starts starts) {
  if (is_first_item()) {
    write_preamble(codes, block, writer_at(packed, offset, 0));
  }
  Coder header = coder_to(WRITE, codes->header_entries);
  header.writer = writer_at(packed, offset, starts.header);
  take_lengths(&header, codes->lengths);
  finish_writing(&header.writer);

  Coder data = coder_to(WRITE, codes->entries);
  data.writer = writer_at(packed, offset, starts.data);
  take_data(&data, words, block, repeats);
  if (is_last_item() && !block.is_last) {
    write_stored_header(&data.writer, false, 0);
  }
  finish_writing(&data.writer);
}

// Blocks of every form pass all the barriers: PoCL 3.1 miscompiles a return that skips one.
__kernel void deflate_write(__global const uchar* predicted, __global const Record* records,
                            int tile_bytes, __global uint* packed) {
  __local Codes codes;
  __local uint masks[MASKS];
  __local Amounts amounts;
  __local uint header_end;

  const Block block = block_of_group(tile_bytes);
  __global const Record* record = records + get_group_id(0);
  __global const uint* words =
      (__global const uint*)(predicted + block.tile * tile_bytes + block.start);
  load_codes(record, &codes);
  __local const uint* repeats = find_repeats(words, block, masks);

  Starts starts;
  Coder header = coder_to(MEASURE, codes.header_entries);
  take_lengths(&header, codes.lengths);
  starts.header = PREAMBLE_BITS + sums_of(header.bits, &amounts).before;
  Coder data = coder_to(MEASURE, codes.entries);
  if (is_last_item()) {
    header_end = starts.header + header.bits;
  } else if (record->form == CODED) {
    take_data(&data, words, block, repeats);
  }
  starts.data = sums_of(data.bits, &amounts).before;
  starts.data += header_end;

  if (record->form == CODED) {
    write_coded(words, block, repeats, &codes, packed, record->offset, starts);
  } else if (record->form == STORED) {
    store_block(words, block, packed, record->offset);
  } else {
    copy_block(words, block, packed, record->offset);
  }
}
