// Decodes the Huffman symbols of a zlib stream (RFC 1950) to cells, with a work-group for each
// stream. A cell is a literal byte, or 255 plus the distance back to the cell that it repeats.
//
// Only the start of a block's first symbol is known. But a Huffman decoder that starts at a wrong
// bit soon falls into step with the true symbols. So a block is decoded in rounds, in which each
// work-item has one slice of the bits. An item first guesses that a symbol starts where its slice
// does, and then starts again wherever the item before it ended, until all items agree.

#define LEAST_SLICE_BITS 128
#define MOST_SLICE_BITS 544  // An odd number of words, which spreads the items over memory's banks.
// A slice starts anywhere in its first word, and a symbol at its end is read as three words.
#define WORDS_FOR(bits) ((bits) / 32 + 5)

// A stream that needs many times the usual effort is refused, so that no launch is long. The unit
// of effort is one reading of one slice.
#define HEADER_EFFORT (3 * MOST_ITEMS)
#define MOST_EFFORT(room_bytes) (64 * HEADER_EFFORT + 2 * (room_bytes))

enum Outcome { GOES_ON, ENDS_BLOCK, IS_INVALID };

typedef struct {
  uint end;  // The position after the last symbol that was read.
  uint bytes;
  enum Outcome outcome;
} Slice;

typedef struct {
  Codes codes;
  uint words[WORDS_FOR(MOST_ITEMS * MOST_SLICE_BITS)];  // The bits that are being read.
  uint ends[MOST_ITEMS];  // Each item's Slice::end times 4, plus its outcome.
  uint first_misplaced;   // The first item that did not start where the one before it ended.
  uint first_stopped;     // The first item whose outcome is not GOES_ON.
  uint is_invalid;
  Amounts amounts;
} Shared;

// How far a stream has been decoded. All work-items hold the same values.
typedef struct {
  __global const uint* words;
  uint stream_bits;
  __global Cell* cells;
  uint room_bytes;
  uint position;  // In bits.
  uint bytes;
  int effort_left;
  bool is_sound;
} Inflater;

// Copies the next `bits` of the stream to local memory, and returns the position of the first of
// them there. Past the stream's last word they are zeros.
INLINE uint stage_bits(const Inflater* inflater, uint bits, __local Shared* shared) {
  const uint first = inflater->position / 32;
  const uint end = divide_up(inflater->stream_bits, 32);
  local_barrier();
#pragma unroll 4
  FOR_EACH(index, WORDS_FOR(bits)) {
    shared->words[index] = first + index < end ? inflater->words[first + index] : 0;
  }
  local_barrier();
  return inflater->position % 32;
}

// Returns the value of a match with its extra bits, and passes them both. `bits` starts with its
// code.
INLINE uint take_match(Match match, ulong* bits, uint* position) {
  const uint value =
      value_of(match) + low_bits((uint)*bits >> length_of(match), extra_bits_of(match));
  const uint count = length_of(match) + extra_bits_of(match);
  *bits >>= count;
  *position += count;
  return value;
}

// Reads the symbols that start from `position` to `limit`. If `writes`, it also writes their cells,
// after the stream's first `done` cells.
INLINE Slice read_slice(__local const Shared* shared, uint position, uint limit, bool writes,
                        __global Cell* cells, uint done) {
  __local const Codes* codes = &shared->codes;
  uint next = done;
  enum Meaning meaning = LITERAL;
  while (position < limit && meaning <= COPY) {
    // A copy takes at most 48 bits, so its length and its distance need only one look.
    ulong bits = upsample(peek(shared->words, position + 32), peek(shared->words, position));
    Match match =
        match_code(&codes->literals, LITERALS, codes->literal_table, LITERAL_TABLE_BITS, bits);
    meaning = meaning_of(match);
    uint cell = take_match(match, &bits, &position);
    uint count = meaning == LITERAL;
    if (meaning == COPY) {
      match = match_code(&codes->distances, DISTANCES, codes->distance_table, DISTANCE_TABLE_BITS,
                         bits);
      const uint distance = take_match(match, &bits, &position);
      meaning = writes && distance > next ? NONSENSE : meaning_of(match);
      count = cell;
      cell = 255 + distance;
    }
    for (uint index = 0; writes && index < count; index++) {
      cells[next + index] = cell;
    }
    next += count;
  }
  const enum Outcome outcome = meaning <= COPY        ? GOES_ON
                               : meaning == BLOCK_END ? ENDS_BLOCK
                                                      : IS_INVALID;
  const Slice slice = {position, next - done, outcome};
  return slice;
}

// Decodes a slice for each work-item, or fewer if the block ends. Returns whether the block goes
// on.
INLINE bool decode_round(Inflater* inflater, uint slice_bits, __local Shared* shared) {
  const uint item = get_local_id(0);
  const uint items = get_local_size(0);
  const uint first = stage_bits(inflater, items * slice_bits, shared);
  const uint limit = first + (item + 1) * slice_bits;
  uint start = limit - slice_bits;
  Slice slice = {0, 0, GOES_ON};
  bool must_read = true;
  uint last = 0;  // The last item whose slice belongs to the block.
  for (bool is_settled = false; !is_settled;) {
    if (must_read) {
      slice = read_slice(shared, start, limit, false, inflater->cells, 0);
    }
    shared->ends[item] = slice.end * 4 + slice.outcome;
    if (is_first_item()) {
      shared->first_misplaced = items;
      shared->first_stopped = items - 1;
    }
    local_barrier();
    const uint before = shared->ends[max(item, 1U) - 1];
    must_read = item > 0 && before % 4 == GOES_ON && before / 4 != start;
    if (must_read) {
      start = before / 4;
      atomic_min(&shared->first_misplaced, item);
    }
    if (slice.outcome != GOES_ON) {
      atomic_min(&shared->first_stopped, item);
    }
    local_barrier();
    last = shared->first_stopped;
    is_settled = shared->first_misplaced > last;
    inflater->effort_left -= items;
    local_barrier();
  }

  const Sums sums = sums_of(item <= last ? slice.bytes : 0, &shared->amounts);
  const bool has_room = sums.total <= inflater->room_bytes - inflater->bytes;
  if (has_room && item <= last) {
    slice = read_slice(shared, start, limit, true, inflater->cells, inflater->bytes + sums.before);
    if (slice.outcome == IS_INVALID) {
      atomic_or(&shared->is_invalid, 1);
    }
  }
  local_barrier();
  const uint end = shared->ends[last];
  inflater->position += end / 4 - first;
  inflater->bytes += sums.total;
  inflater->is_sound &= has_room && !shared->is_invalid && inflater->effort_left >= 0 &&
                        inflater->position <= inflater->stream_bits;
  return inflater->is_sound && end % 4 == GOES_ON;
}

// Copies a stored block, whose type ends at the inflater's position.
INLINE void copy_stored(Inflater* inflater) {
  __global const uchar* bytes = (__global const uchar*)inflater->words;
  const uint first = divide_up(inflater->position, 8) + 4;
  const uint stream_bytes = inflater->stream_bits / 8;
  const uint lengths = first <= stream_bytes ? as_uint(vload4(0, bytes + first - 4)) : 0;
  const uint count = low_bits(lengths, 16);
  inflater->is_sound = lengths >> 16 == 0xffff - count && first + count <= stream_bytes &&
                       count <= inflater->room_bytes - inflater->bytes;
#pragma unroll 8
  FOR_EACH(index, inflater->is_sound ? (int)count : 0) {
    inflater->cells[inflater->bytes + index] = bytes[first + index];
  }
  inflater->position = 8 * (first + count);
  inflater->bytes += count;
}

// The header must announce deflate, a window of at most 32 KiB and no dictionary.
INLINE bool is_zlib_header(uint method, uint flags) {
  return method % 16 == 8 && method / 16 <= 7 && (flags & 0x20) == 0 &&
         (method * 256 + flags) % 31 == 0;
}

__kernel void inflate_symbols(__global Stream* streams, __global const uchar* data,
                              __global uchar* scratch, int row_bytes, int room_bytes) {
  __local Shared shared;

  __global Stream* stream = streams + get_group_id(0);
  __global const uchar* bytes = data + stream->offset;
  Inflater inflater = {.words = (__global const uint*)bytes,
                       .stream_bits = 8 * stream->bytes,
                       .cells = cells_of(stream, scratch),
                       .room_bytes = room_bytes,
                       .position = 16,
                       .effort_left = MOST_EFFORT(room_bytes),
                       .is_sound = stream->bytes > 2 && is_zlib_header(bytes[0], bytes[1])};
  if (is_first_item()) {
    shared.is_invalid = 0;
  }

  // Every kind of block passes the same barriers, since PoCL compiles a copy of all that follows a
  // barrier for each way of reaching it.
  uint slice_bits = MOST_SLICE_BITS;
  bool is_last = false;
  do {
    const uint first = stage_bits(&inflater, LONGEST_HEADER_BITS, &shared);
    const uint header = peek(shared.words, first);
    const enum BlockType type = low_bits(header >> 1, 2);
    const uint end = read_codes(&shared.codes, shared.words, first + 3, type);
    is_last = header & 1;
    inflater.position += end - first;
    inflater.effort_left -= HEADER_EFFORT;
    inflater.is_sound &= end != 0;
    if (inflater.is_sound && type == STORED_BLOCK) {
      copy_stored(&inflater);
    }

    const uint block_start = inflater.position;
    bool goes_on = inflater.is_sound && type != STORED_BLOCK;
    do {
      goes_on &= decode_round(&inflater, goes_on ? slice_bits : 0, &shared);
      slice_bits = MOST_SLICE_BITS;
    } while (goes_on);
    // A block is usually as long as the one before, and a round should just cover it.
    const uint expected_bits = (inflater.position - block_start) / 7 * 8;
    if (expected_bits > 0) {
      slice_bits = clamp((expected_bits / (uint)get_local_size(0) / 32 | 1) * 32 + 8,
                         (uint)LEAST_SLICE_BITS, (uint)MOST_SLICE_BITS);
    }
  } while (inflater.is_sound && !is_last);

  if (is_first_item()) {
    const uint trailer = divide_up(inflater.position, 8);
    const bool is_sound = inflater.is_sound && trailer + 4 <= stream->bytes &&
                          inflater.bytes >= stream->end_row * row_bytes;
    stream->is_refused = !is_sound;
    stream->decoded_bytes = is_sound ? inflater.bytes : 0;
    stream->checksum = is_sound ? as_uint(vload4(0, bytes + trailer).wzyx) : 0;
  }
}
