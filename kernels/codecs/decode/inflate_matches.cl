// Replaces the cells that repeat earlier ones with their bytes, and checks the stream's Adler-32.
//
// A work-group goes through its stream one window at a time. A cell that refers to an earlier
// window finds its byte there. References within the window are resolved by pointer jumping, which
// halves the length of every chain at each step.

#define WINDOW_CELLS 4096
#define ADLER_MODULUS 65521

// In local memory, a cell is a byte, or 256 plus the index of the cell that it repeats.
INLINE bool is_byte(Cell cell) {
  return cell < 256;
}

INLINE void load_window(__local Cell* window, __global const Cell* cells, int count) {
#pragma unroll 8
  FOR_EACH(index, count) {
    window[index] = cells[index];
  }
#pragma unroll 8
  FOR_EACH(index, count) {
    const Cell cell = window[index];
    const int source = index - (cell - 255);
    const bool is_before = !is_byte(cell) && source < 0;
    const Cell earlier = cells[is_before ? source : index];
    window[index] = is_byte(cell) || is_before ? earlier : 256 + source;
  }
}

// Returns whether any of this work-item's cells is still a reference.
INLINE bool jump(__local const Cell* from, __local Cell* to, int count) {
  bool has_references = false;
#pragma unroll 8
  FOR_EACH(index, count) {
    const Cell cell = from[index];
    const Cell source = from[is_byte(cell) ? index : cell - 256];
    to[index] = source;
    has_references |= !is_byte(source);
  }
  return has_references;
}

__kernel void inflate_matches(__global Stream* streams, __global uchar* scratch) {
  __local Cell window[WINDOW_CELLS];
  __local Cell jumped[WINDOW_CELLS];
  __local uint unfinished_steps;
  __local Amounts amounts;

  __global Stream* stream = streams + get_group_id(0);
  const int bytes = stream->decoded_bytes;
  if (is_first_item()) {
    unfinished_steps = 0;
  }
  uint steps = 0;
  uint sum = 0;
  ulong weighted_sum = 0;
  for (int first = 0; first < bytes; first += WINDOW_CELLS) {
    __global Cell* cells = cells_of(stream, scratch) + first;
    const int count = min(bytes - first, WINDOW_CELLS);
    load_window(window, cells, count);
    local_barrier();
    do {
      steps++;
      jump(window, jumped, count);
      local_barrier();
      if (jump(jumped, window, count)) {
        atomic_max(&unfinished_steps, steps);
      }
      local_barrier();
    } while (unfinished_steps == steps);

    FOR_EACH(index, count) {
      const Cell byte = cells[index] = window[index];
      sum += byte;
      weighted_sum += (uint)(bytes - first - index) * byte;
    }
    global_barrier();
  }

  const uint low = (1 + sums_of(sum % ADLER_MODULUS, &amounts).total) % ADLER_MODULUS;
  const uint high = (bytes + sums_of(weighted_sum % ADLER_MODULUS, &amounts).total) % ADLER_MODULUS;
  if (is_first_item() && (high << 16 | low) != stream->checksum) {
    stream->is_refused = true;
  }
}
