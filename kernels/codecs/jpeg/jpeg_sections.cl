// What jpeg_synchronise finds out about the slices of a scan, for jpeg_inverse.

// What a run of blocks adds up to.
typedef struct {
  uint4 dc;  // The sums of the DC differences since the last marker.
  uint blocks;
  uint has_marker;
} Tally;

typedef struct {
  Tally tally;
  Cursor start;
  Cursor end;
} Slice;

typedef struct {
  Tally before;  // The tally of all earlier sections.
  Tally tally;
  Cursor guessed_end;
  Slice slices[SECTION_SLICES];
} Section;

typedef char section_fits_its_room[sizeof(Section) <= SECTION_RECORD_BYTES ? 1 : -1];

INLINE Tally joined(Tally first, Tally second) {
  const Tally both = {second.has_marker ? second.dc : first.dc + second.dc,
                      first.blocks + second.blocks, first.has_marker | second.has_marker};
  return both;
}

INLINE int sections_of(__global const Stream* stream) {
  return divide_up(stream->bytes, SECTION_SLICES * SLICE_BYTES);
}
