// The first kernel: predicts each block, chooses its codes, and finds its exact size.

typedef struct {
  uint sum;
  uint weighted_sum;
  uint bits;
  uint counts[SYMBOLS];
  uint header_counts[HEADER_SYMBOLS];
  uchar lengths[LISTED_LENGTHS];
  uchar header_lengths[HEADER_SYMBOLS];
} Survey;

INLINE void start_survey(__local Survey* survey) {
  FOR_EACH(symbol, SYMBOLS) {
    survey->counts[symbol] = 0;
  }
  FOR_EACH(symbol, HEADER_SYMBOLS) {
    survey->header_counts[symbol] = 0;
  }
  if (is_first_item()) {
    survey->sum = 0;
    survey->weighted_sum = 0;
    survey->bits = PREAMBLE_BITS;
    // Only the first distance is used, but some decoders refuse a code that is not complete.
    survey->lengths[SYMBOLS] = 1;
    survey->lengths[SYMBOLS + 1] = 1;
  }
}

// Clears this work-group's part of the buffer, as a BitWriter needs.
INLINE void clear_packed(__global uint* packed, int words) {
  const int each = divide_up(words, get_num_groups(0));
  const int first = get_group_id(0) * each;
  FOR_EACH(index, min(each, words - first)) {
    packed[first + index] = 0;
  }
}

// A coded block that is not the last reaches a byte boundary with an empty stored block.
INLINE int coded_bytes(Block block, int bits) {
  return block.is_last ? divide_up(bits, 8) : divide_up(bits + 3, 8) + STORED_HEADER_BYTES - 1;
}

INLINE void keep_survey(__local const Survey* survey, Block block, __global Record* record) {
  FOR_EACH(index, LISTED_LENGTHS) {
    record->lengths[index] = survey->lengths[index];
  }
  FOR_EACH(symbol, HEADER_SYMBOLS) {
    record->header_lengths[symbol] = survey->header_lengths[symbol];
  }
  if (is_first_item()) {
    const int coded = coded_bytes(block, survey->bits);
    const int stored = STORED_HEADER_BYTES + block.bytes;
    record->form = coded < stored ? CODED : STORED;
    record->bytes = min(coded, stored);
    record->sum = GZIP ? survey->sum : survey->sum % ADLER_MODULUS;
    record->weighted_sum = survey->weighted_sum % ADLER_MODULUS;
    record->cost_with_runs = 0;
    record->cost_with_matches = 0;
  }
}

__kernel void deflate_survey(__global uchar* predicted, __global Record* records, int tile_bytes,
                             __global uint* packed, int packed_words, __global const uchar* samples,
                             int row_bytes, int rows, int tile_rows, int sample_bytes, int bands) {
  __local Survey survey;
  __local Tree tree;
  __local uint masks[MASKS];

  const Chunk chunk = {
      samples,   row_bytes,    rows, tile_bytes / tile_rows * streams_per_tile(bands),
      tile_rows, sample_bytes, bands};
  const Block block = block_of_group(tile_bytes);
  __global uchar* bytes = predicted + block.tile * tile_bytes + block.start;
  start_survey(&survey);
  clear_packed(packed, packed_words);
  const uint2 sums = predict_block(chunk, block, (__global uchar16*)bytes);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

  __global const uint* words = (__global const uint*)bytes;
  Coder data = coder_to(COUNT, survey.counts);
  take_data(&data, words, block, find_repeats(words, block, masks));
  uint bits = data.bits;
  bits += choose_lengths(&tree, survey.counts, SYMBOLS, LONGEST_CODE, survey.lengths);

  Coder header = coder_to(COUNT, survey.header_counts);
  take_lengths(&header, survey.lengths);
  bits += header.bits;
  bits += choose_lengths(&tree, survey.header_counts, HEADER_SYMBOLS, LONGEST_HEADER_CODE,
                         survey.header_lengths);

  add_to(&survey.bits, bits);
#if GZIP
  atomic_xor(&survey.sum, crc_term(words, block, tile_bytes));
#else
  add_to(&survey.sum, sums.x);
  add_to(&survey.weighted_sum, sums.y);
#endif
  local_barrier();
  keep_survey(&survey, block, records + get_group_id(0));
}
