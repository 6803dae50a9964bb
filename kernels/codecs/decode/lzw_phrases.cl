// Decodes TIFF's LZW to cells, with a work-group for each stream.
//
// From one clear code to the next, the width and so the place of every code is known. A code above
// the literals stands for the phrase of an earlier code, its parent, followed by the first byte of
// the phrase after the parent's. So each phrase can be spelt alone, by following its parents.

#define CLEAR_CODE 256
#define END_CODE 257
#define FIRST_PHRASE_CODE 258
#define MOST_CODES 4096  // A stream with more codes than this between clear codes is refused.
// So is a stream that clears its table far more often than when the table is full.
#define MOST_RUNS(stream_bytes) (16 + (stream_bytes) / 256)

// A run of codes that ends with a clear code or an end code.
typedef struct {
  ushort codes[MOST_CODES];
  ushort lengths[MOST_CODES];  // The length of each code's phrase.
  uchar first_bytes[MOST_CODES];
  uint count;        // The index of the clear code or the end code.
  uint first_wrong;  // The index of the first code whose phrase does not exist yet.
  Amounts amounts;
} Run;

// The bits before a run's code `index`. Codes widen from 9 bits to 12, one code earlier than
// needed.
INLINE uint bits_before(int index) {
  return 9 * index + max(index - 254, 0) + max(index - 766, 0) + max(index - 1790, 0);
}

// A stream that just stops reads as if it had an end code.
INLINE uint read_code(__global const uint* words, uint stream_bits, uint start, int index) {
  const uint first = start + bits_before(index);
  const uint end = start + bits_before(index + 1);
  const uint last_word = (stream_bits - 1) / 32;
  const uint2 pair =
      (uint2)(words[min((end - 1) / 32, last_word)], words[min(first / 32, last_word)]);
  const ulong bits = as_ulong(as_uchar8(pair).s32107654);
  const uint code = (uint)(bits >> (-end % 32)) & ((1 << (end - first)) - 1);
  return end <= stream_bits ? code : END_CODE;
}

INLINE void read_run(__local Run* run, __global const uint* words, uint stream_bits, uint start) {
  if (is_first_item()) {
    run->count = MOST_CODES;
    run->first_wrong = MOST_CODES;
  }
  local_barrier();
  uint count = MOST_CODES;
  uint first_wrong = MOST_CODES;
#pragma unroll 8
  FOR_EACH(index, MOST_CODES) {
    const uint code = run->codes[index] = read_code(words, stream_bits, start, index);
    count = code == CLEAR_CODE || code == END_CODE ? min(count, (uint)index) : count;
    first_wrong = code >= FIRST_PHRASE_CODE + index ? min(first_wrong, (uint)index) : first_wrong;
  }
  atomic_min(&run->count, count);
  atomic_min(&run->first_wrong, first_wrong);
  local_barrier();
}

// Finds the length and the first byte of a code's phrase, and returns the length.
INLINE uint measure_phrase(__local Run* run, int index) {
  uint length = 1;
  uint code = run->codes[index];
  for (; code >= FIRST_PHRASE_CODE; code = run->codes[code - FIRST_PHRASE_CODE]) {
    length++;
  }
  run->first_bytes[index] = code;
  return run->lengths[index] = length;
}

// Writes a phrase, from its last byte to its first.
INLINE void spell_phrase(__local const Run* run, int index, __global Cell* cells) {
  uint code = run->codes[index];
  for (int at = run->lengths[index] - 1; at > 0; at--) {
    const uint parent = code - FIRST_PHRASE_CODE;
    cells[at] = run->first_bytes[parent + 1];
    code = run->codes[parent];
  }
  cells[0] = code;
}

__kernel void lzw_phrases(__global Stream* streams, __global const uchar* data,
                          __global uchar* scratch, int row_bytes, int room_bytes) {
  __local Run run;

  __global Stream* stream = streams + get_group_id(0);
  __global const uchar* bytes = data + stream->offset;
  __global Cell* cells = cells_of(stream, scratch);
  // A stream from before TIFF 6 starts with a clear code that is packed from the low bit.
  bool is_sound = stream->bytes >= 2 && !(bytes[0] == 0 && (bytes[1] & 1));
  int runs_left = MOST_RUNS(stream->bytes);
  uint position = 0;
  uint done = 0;
  for (bool has_ended = false; is_sound && !has_ended;) {
    read_run(&run, (__global const uint*)bytes, 8 * stream->bytes, position);
    is_sound = run.count < run.first_wrong && runs_left-- > 0;
    const int count = is_sound ? run.count : 0;
    has_ended = run.codes[count] == END_CODE;
    position += bits_before(count + 1);

    const Share share = share_of(count);
    uint share_bytes = 0;
    for (int index = share.first; index < share.end; index++) {
      share_bytes += measure_phrase(&run, index);
    }
    const Sums sums = sums_of(share_bytes, &run.amounts);
    is_sound &= sums.total <= room_bytes - done;
    uint next = done + sums.before;
    for (int index = share.first; is_sound && index < share.end; index++) {
      spell_phrase(&run, index, cells + next);
      next += run.lengths[index];
    }
    done += sums.total;
  }
  if (is_first_item()) {
    stream->is_refused = !is_sound || done < stream->end_row * row_bytes;
  }
}
