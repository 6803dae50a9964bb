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

// A stream that does not fall into step would be read by one work-item from end to end. It is
// refused once LINK has read this many slices one after another.
#define MOST_REPAIRS (4 * SECTION_SLICES)

INLINE Cursor start_of_slice(__global const Stream* stream, int section, int slice) {
  return cursor_at_byte(min((uint)(section * SECTION_SLICES + slice) * SLICE_BYTES, stream->bytes));
}

INLINE Slice read_slice(__global const Stream* stream, __global const uchar* data,
                        __local const Codes* codes, Cursor start, Cursor limit) {
  Reader reader = reader_at(data + stream->offset, stream->bytes, start);
  Slice slice = {.start = start, .end = start};
  while (slice.end < limit) {
    read_block(&reader, codes, false, 0);
    slice.tally.blocks++;
    slice.tally.has_marker |= pass_marker(&reader) != NO_MARKER;
    slice.end = cursor_of(&reader);
  }
  slice.tally.dc = reader.dc;
  return slice;
}

typedef struct {
  Codes codes;
  Cursor starts[SECTION_SLICES];  // Where each slice should start.
  uint unsettled_rounds;
} Synchroniser;

// Reads the slices of a section until the first starts at `start` and each other where the one
// before it ends. `rounds` counts how often they were gone through. Every work-item must call this.
INLINE void settle(__global Section* section, int index, Cursor start, bool is_new,
                   __global const Stream* stream, __global const uchar* data,
                   __local Synchroniser* shared, uint* rounds) {
  __global Slice* slices = section->slices;
  do {
    ++*rounds;
    FOR_EACH(slice, SECTION_SLICES) {
      shared->starts[slice] = slice == 0 ? start
                              : is_new   ? start_of_slice(stream, index, slice)
                                         : slices[slice - 1].end;
    }
    global_barrier();
    FOR_EACH(slice, SECTION_SLICES) {
      const Cursor limit = start_of_slice(stream, index, slice + 1);
      const bool is_in_stream = start_of_slice(stream, index, slice) < limit;
      if (is_new || (is_in_stream && slices[slice].start != shared->starts[slice])) {
        slices[slice] = read_slice(stream, data, &shared->codes, shared->starts[slice], limit);
        atomic_max(&shared->unsettled_rounds, *rounds);
      }
    }
    global_barrier();
    is_new = false;
  } while (shared->unsettled_rounds == *rounds);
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
    shared.unsettled_rounds = 0;
  }
  build_codes(&shared.codes, scan);

  // Anything may follow the last block, so LINK stops there.
  const uint blocks = blocks_in_rows(scan, scan->height);
  Tally before = {(uint4)(0), 0, 0};
  uint rounds = 0;
  for (int index = first; index < end; index++) {
    __global Section* section = sections + index;
    Cursor start = start_of_slice(stream, index, 0);
    if (index > 0 && step != GUESS) {
      start =
          step == CORRECT ? section[-1].guessed_end : section[-1].slices[SECTION_SLICES - 1].end;
    }
    if (step == GUESS ||
        (section->slices[0].start != start && before.blocks < blocks && rounds < MOST_REPAIRS)) {
      settle(section, index, start, step == GUESS, stream, data, &shared, &rounds);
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
    stream->is_refused = before.blocks < blocks || rounds >= MOST_REPAIRS;
  }
}
