// Finds where blocks start throughout a JPEG scan, so that its parts can be decoded side by side.
//
// A scan is cut into slices of SLICE_BYTES, and a block belongs to the slice in which it starts. A
// reader that starts at a wrong bit soon falls into step with the true blocks. So each slice is
// read from a guess, and then again from wherever the slice before it ended, until all slices
// agree. A work-group does that for a section of SECTION_SLICES. The kernel is launched once for
// each Step.

enum Step {
  GUESS,    // Each section starts from a guess.
  CORRECT,  // Each section starts where the one before it ended after GUESS, which is nearly always
            // right.
  LINK      // One work-group goes through a stream's sections, repairs the rest, and sums them.
};

// A stream that does not fall into step would be read by one work-item from end to end, so it is
// refused once LINK has made this much effort. The unit is the reading of a block, and only the
// slowest slice of each round counts.
#define MOST_EFFORT (1 << 18)
#define ROUND_EFFORT 16

// An area of one colour is the same MCU again and again, with no coefficient but 0. A reader may
// never fall into step there, so it looks for those bits, and passes them quickly.
typedef struct {
  uint bits;   // As many such MCUs as fit.
  int length;  // It is 0 if none fits, or if the tables have no codes for one.
  int blocks;
} Blank;

// Returns the code of the symbol 0 times 32, plus its length. That is 0 if there is no such code.
INLINE uint code_of_zero(__local const Code* code) {
  int index = 0;
  while (index < 256 && code->symbols[index] != 0) {
    index++;
  }
  for (int length = 1; length <= LONGEST_CODE; length++) {
    const int bits = index + code->shifts[length - 1];
    if (bits < code->limits[length - 1] >> (LONGEST_CODE - length)) {
      return bits * 32 + length;
    }
  }
  return 0;
}

INLINE Blank blank_of(__local const Codes* codes) {
  Blank blank = {0, 0, 0};
  ulong bits = 0;
  for (int symbol = 0, length = 0;; symbol++) {
    const int phase = symbol / 2 % codes->mcu_blocks;
    const uint code = code_of_zero(codes->codes + 2 * codes->components[phase] + symbol % 2);
    bits = bits << code % 32 | code / 32;
    length += code % 32;
    if (code == 0 || length > 32) {
      return blank;
    }
    if ((symbol + 1) % (2 * codes->mcu_blocks) == 0) {
      blank = (Blank){bits, length, (symbol + 1) / 2};
    }
  }
}

// The reader must have loaded its bits.
INLINE bool is_at_blank(const Reader* reader, Blank blank) {
  return blank.length > 0 && reader->phase == 0 && reader->count >= blank.length &&
         reader->bits >> (64 - blank.length) == blank.bits;
}

// Guesses where an MCU starts: at the first blank one just after `from`, or else at `from` itself.
INLINE Cursor guess_start(__global const Stream* stream, __global const uchar* data, Cursor from,
                          Blank blank) {
  Reader reader = reader_at(data + stream->offset, stream->bytes, from);
  for (int bit = 0; bit < blank.length && reader.count >= blank.length; bit++) {
    if (is_at_blank(&reader, blank)) {
      return cursor_of(&reader);
    }
    skip_bits(&reader, 1);
    load_bits(&reader);
  }
  return from;
}

INLINE Cursor start_of_slice(__global const Stream* stream, int section, int slice) {
  return cursor_at_byte(min((uint)(section * SECTION_SLICES + slice) * SLICE_BYTES, stream->bytes));
}

// Adds the blocks that were read one by one to `effort`.
INLINE Slice read_slice(__global const Stream* stream, __global const uchar* data,
                        __local const Codes* codes, Blank blank, Cursor start, Cursor limit,
                        uint* effort) {
  Reader reader = reader_at(data + stream->offset, stream->bytes, start);
  load_bits(&reader);
  Slice slice = {.start = start, .end = start};
  while (slice.end < limit) {
    // A slice must end at its first block past the limit, or its end would depend on its start.
    if (is_at_blank(&reader, blank) && slice.end + 16 * blank.length <= limit) {
      skip_bits(&reader, blank.length);
      slice.tally.blocks += blank.blocks;
    } else {
      read_block(&reader, codes, false, 0);
      slice.tally.blocks++;
      ++*effort;
    }
    slice.tally.has_marker |= pass_marker(&reader) != NO_MARKER;
    slice.end = cursor_of(&reader);
  }
  slice.tally.dc = reader.dc;
  return slice;
}

typedef struct {
  Codes codes;
  Cursor starts[SECTION_SLICES];  // Where each slice should start.
  uint effort;
} Synchroniser;

// Reads the slices of a section until the first starts at `start` and each other where the one
// before it ends. Returns `effort` with that of this call added. Every work-item must call it.
INLINE uint settle(__global Section* section, int index, Cursor start, bool is_new,
                   __global const Stream* stream, __global const uchar* data, Blank blank,
                   __local Synchroniser* shared, uint effort) {
  __global Slice* slices = section->slices;
  uint earlier_effort = 0;
  do {
    FOR_EACH(slice, SECTION_SLICES) {
      shared->starts[slice] =
          slice == 0 ? start
          : is_new   ? guess_start(stream, data, start_of_slice(stream, index, slice), blank)
                     : slices[slice - 1].end;
    }
    global_barrier();
    FOR_EACH(slice, SECTION_SLICES) {
      const Cursor limit = start_of_slice(stream, index, slice + 1);
      const bool is_in_stream = start_of_slice(stream, index, slice) < limit;
      if (is_new || (is_in_stream && slices[slice].start != shared->starts[slice])) {
        uint own_effort = effort + ROUND_EFFORT;
        slices[slice] = read_slice(stream, data, &shared->codes, blank, shared->starts[slice],
                                   limit, &own_effort);
        atomic_max(&shared->effort, own_effort);
      }
    }
    global_barrier();
    is_new = false;
    earlier_effort = effort;
    effort = shared->effort;
  } while (effort != earlier_effort);
  return effort;
}

__kernel void jpeg_synchronise(__global Stream* streams, __global const Scan* scans,
                               __global const uchar* data, __global Section* all_sections,
                               int step) {
  __local Synchroniser shared;

  __global Stream* stream = streams + get_group_id(1);
  __global const Scan* scan = scans + get_group_id(1);
  __global Section* sections = all_sections + stream->first_section;
  const int first = get_group_id(0);
  const int end = step == LINK ? sections_of(stream) : min(first + 1, sections_of(stream));
  if (is_first_item()) {
    shared.effort = 0;
  }
  build_codes(&shared.codes, scan);

  // Anything may follow the last block, so LINK stops there.
  const uint blocks = blocks_in_rows(scan, scan->height);
  Tally before = {(uint4)(0), 0, 0};
  const Blank blank = blank_of(&shared.codes);
  uint effort = 0;
  for (int index = first; index < end; index++) {
    __global Section* section = sections + index;
    Cursor start = start_of_slice(stream, index, 0);
    if (index > 0 && step == GUESS) {
      start = guess_start(stream, data, start, blank);
    } else if (index > 0) {
      start =
          step == CORRECT ? section[-1].guessed_end : section[-1].slices[SECTION_SLICES - 1].end;
    }
    if (step == GUESS ||
        (section->slices[0].start != start && before.blocks < blocks && effort < MOST_EFFORT)) {
      effort = settle(section, index, start, step == GUESS, stream, data, blank, &shared, effort);
      if (is_first_item()) {
        Tally tally = {(uint4)(0), 0, 0};
        for (int slice = 0; slice < SECTION_SLICES; slice++) {
          tally = joined(tally, section->slices[slice].tally);
        }
        section->tally = tally;
      }
      global_barrier();
    }
    if (is_first_item() && step == GUESS) {
      section->guessed_end = section->slices[SECTION_SLICES - 1].end;
    }
    if (is_first_item() && step == LINK) {
      section->before = before;
    }
    before = joined(before, section->tally);
  }
  if (is_first_item() && step == LINK) {
    stream->is_refused = before.blocks < blocks || effort >= MOST_EFFORT;
  }
}
