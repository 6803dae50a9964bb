// Replaces the cells that repeat earlier ones with their bytes, and checks the stream's Adler-32.
//
// A work-group goes through its stream one window at a time. A cell that refers to an earlier
// window finds its byte there. References within the window are resolved by pointer jumping, which
// halves the length of every chain at each step.

#define WINDOW_CELLS 4096
#define ADLER_MODULUS 65521

// Work-items take cells eight at a time, so that they wait for memory once for all eight.
#define EIGHT_TIMES(expression)                                                        \
  (ushort8)(expression(0), expression(1), expression(2), expression(3), expression(4), \
            expression(5), expression(6), expression(7))

// In local memory, a cell is a byte, or 256 plus the index of the cell that it repeats.
INLINE bool is_byte(Cell cell) {
  return cell < 256;
}

INLINE Cell cell_for_window(Cell cell, int index, __global const Cell* cells) {
  const int source = index - (cell - 255);
  const bool is_before = !is_byte(cell) && source < 0;
  const Cell earlier = cells[is_before ? source : index];
  return is_before ? earlier : is_byte(cell) ? cell : 256 + source;
}

// The cells from `count` to the next multiple of eight become zeros.
INLINE void load_window(__local ushort8* window, __global const Cell* cells, int count) {
  FOR_EACH(vector, divide_up(count, 8)) {
    const ushort8 loaded = ((__global const ushort8*)cells)[vector];
#define LOADED(lane) \
  cell_for_window(8 * vector + lane < count ? loaded.s##lane : 0, 8 * vector + lane, cells)
    window[vector] = EIGHT_TIMES(LOADED);
  }
}

INLINE Cell follow(Cell cell, __local const Cell* window) {
  const Cell source = window[is_byte(cell) ? 0 : cell - 256];
  return is_byte(cell) ? cell : source;
}

// Returns whether any of this work-item's cells is still a reference.
INLINE bool jump(__local const ushort8* from, __local ushort8* to, int count) {
  ushort8 all_bits = 0;
  FOR_EACH(vector, divide_up(count, 8)) {
    const ushort8 cells = from[vector];
#define FOLLOWED(lane) follow(cells.s##lane, (__local const Cell*)from)
    all_bits |= to[vector] = EIGHT_TIMES(FOLLOWED);
  }
  const ushort4 fewer = all_bits.lo | all_bits.hi;
  return !is_byte(fewer.x | fewer.y | fewer.z | fewer.w);
}

INLINE uint sum_of(uint8 values) {
  const uint4 fewer = values.lo + values.hi;
  return fewer.x + fewer.y + fewer.z + fewer.w;
}

__kernel void inflate_matches(__global Stream* streams, __global uchar* scratch) {
  __local ushort8 window[WINDOW_CELLS / 8];
  __local ushort8 jumped[WINDOW_CELLS / 8];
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

    FOR_EACH(vector, divide_up(count, 8)) {
      const uint8 values = convert_uint8(((__global ushort8*)cells)[vector] = window[vector]);
      sum += sum_of(values);
      weighted_sum += (ulong)(bytes - first - 8 * vector) * sum_of(values) -
                      sum_of(values * (uint8)(0, 1, 2, 3, 4, 5, 6, 7));
    }
    global_barrier();
  }

  const uint low = (1 + sums_of(sum % ADLER_MODULUS, &amounts).total) % ADLER_MODULUS;
  const uint high = (bytes + sums_of(weighted_sum % ADLER_MODULUS, &amounts).total) % ADLER_MODULUS;
  if (is_first_item() && (high << 16 | low) != stream->checksum) {
    stream->is_refused = true;
  }
}
