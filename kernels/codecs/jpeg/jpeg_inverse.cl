// Decodes the blocks of each slice to samples, and checks them. A stream's scratch has a plane for
// each component in turn, which holds whole MCUs.

// libjpeg's own code and its vector code differ where a value overflows, which no value of a real
// image does. So a block is refused if a value passes the limit for its step.
#define COEFFICIENT_LIMIT 4096
#define BETWEEN_PASSES_LIMIT 16384
#define SAMPLE_LIMIT 512

typedef struct {
  int offset;  // From the start of the stream's scratch to where the plane's row 0 would be.
  int pitch;
} Plane;

INLINE Plane plane_of(__global const Stream* stream, __global const Scan* scan, int component) {
  __global const Component* own = scan->components + component;
  const int first_mcu_row = stream->first_row / mcu_size(scan).y;
  const int mcu_rows = divide_up(stream->end_row, mcu_size(scan).y) - first_mcu_row;
  const int pitch = 8 * own->across * mcus_across(scan);
  const Plane plane = {64 * blocks_before(scan, component) * mcus_across(scan) * mcu_rows, pitch};
  return plane;
}

// Returns the position in the scratch buffer of a component's sample.
INLINE uint sample_at(__global const Stream* stream, __global const Scan* scan, int component,
                      int2 at) {
  const Plane plane = plane_of(stream, scan, component);
  const int first_y =
      stream->first_row / scan->components[0].down * scan->components[component].down;
  return stream->scratch + plane.offset + (at.y - first_y) * plane.pitch + at.x;
}

// `coded` has the coefficients in zigzag order. Returns whether all values kept within their
// limits.
INLINE bool invert_block(const short* coded, __global const ushort* quantisers,
                         __global uchar* samples, int pitch) {
  int block[64];
  uint excess = 0;
#pragma unroll
  for (int index = 0; index < 64; index++) {
    const int value = coded[index] * quantisers[zigzag[index]];
    excess |= abs(value) / COEFFICIENT_LIMIT;
    block[zigzag[index]] = clamp(value, -COEFFICIENT_LIMIT, COEFFICIENT_LIMIT);
  }
  uint8 excesses = excess;
  int transposed[64];
#pragma unroll
  for (int x = 0; x < 8; x++) {
    const int8 column =
        descaled(inverse_dct(column_of(block, x)), COSINE_BITS - BETWEEN_PASSES_BITS);
    excesses |= abs(column) / BETWEEN_PASSES_LIMIT;
    vstore8(clamp(column, (int8)(-BETWEEN_PASSES_LIMIT), (int8)(BETWEEN_PASSES_LIMIT)), x,
            transposed);
  }
#pragma unroll
  for (int y = 0; y < 8; y++) {
    const int8 row =
        descaled(inverse_dct(column_of(transposed, y)), COSINE_BITS + BETWEEN_PASSES_BITS + 3);
    excesses |= abs(row) / SAMPLE_LIMIT;
    *(__global uchar8*)(samples + y * pitch) = convert_uchar8_sat(row + 128);
  }
  return all(excesses == 0);
}

// Returns the marker that must follow a scan's first `done` blocks, or NO_MARKER.
INLINE int marker_after(__global const Scan* scan, int done, int all_blocks, int mcu_blocks) {
  const int interval = scan->restart_interval * mcu_blocks;
  if (done == all_blocks) {
    return END_MARKER;
  }
  return interval > 0 && done % interval == 0 ? FIRST_RESTART_MARKER + (done / interval - 1) % 8
                                              : NO_MARKER;
}

// Decodes the blocks of a slice, and keeps those of the stream's wanted rows. `before` is the tally
// of all earlier slices. Returns whether the blocks are sound.
INLINE bool decode_slice(__global const Slice* slice, Tally before, __global const Stream* stream,
                         __global const Scan* scan, __global const uchar* data,
                         __local const Codes* codes, __global uchar* scratch) {
  const int all_blocks = blocks_in_rows(scan, scan->height);
  const int first_kept = blocks_in_rows(scan, stream->first_row);
  const int end =
      min(before.blocks + slice->tally.blocks, (uint)blocks_in_rows(scan, stream->end_row));
  if (end <= min(first_kept, blocks_in_rows(scan, stream->checked_rows))) {
    return true;
  }
  Reader reader = reader_at(data + stream->offset, stream->bytes, slice->start);
  reader.dc = before.dc;
  bool is_sound = true;
  for (uint index = before.blocks; index < end && is_sound; index++) {
    const int phase = reader.phase;
    const int component = codes->components[phase];
    short coded[64] = {0};
    is_sound = read_block(&reader, codes, true, coded) && phase == index % codes->mcu_blocks;
    coded[0] = dc_of(&reader, component);
    is_sound &=
        pass_marker(&reader) == marker_after(scan, index + 1, all_blocks, codes->mcu_blocks);
    if (is_sound && index >= first_kept) {
      const int2 corner = corner_of_block(scan, index / codes->mcu_blocks, phase);
      is_sound = invert_block(coded, scan->components[component].quantisers,
                              scratch + sample_at(stream, scan, component, corner),
                              plane_of(stream, scan, component).pitch);
    }
  }
  return is_sound;
}

// A work-group has one section of one stream.
__kernel void jpeg_inverse(__global Stream* streams, __global const Scan* scans,
                           __global const uchar* data, __global const Section* all_sections,
                           __global uchar* scratch) {
  __local Codes codes;
  __local Tally tallies[SECTION_SLICES];

  __global Stream* stream = streams + get_group_id(1);
  __global const Scan* scan = scans + get_group_id(1);
  if (get_group_id(0) >= sections_of(stream)) {
    return;
  }
  __global const Section* section = all_sections + stream->first_section + get_group_id(0);
  if (section->before.blocks >= blocks_in_rows(scan, stream->end_row) ||
      section->before.blocks + section->tally.blocks <=
          blocks_in_rows(scan, min(stream->first_row, stream->checked_rows))) {
    return;
  }
  FOR_EACH(slice, SECTION_SLICES) {
    tallies[slice] = section->slices[slice].tally;
  }
  build_codes(&codes, scan);

  const Share share = share_of(SECTION_SLICES);
  Tally before = section->before;
  for (int slice = 0; slice < share.first; slice++) {
    before = joined(before, tallies[slice]);
  }
  for (int slice = share.first; slice < share.end; slice++) {
    if (!decode_slice(section->slices + slice, before, stream, scan, data, &codes, scratch)) {
      atomic_or(&stream->is_refused, 1);
    }
    before = joined(before, tallies[slice]);
  }
}
