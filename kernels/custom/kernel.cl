// The functions and macros that a user's kernel is written with. The stage adds the type Pixel,
// whose member `millrace` is a PixelContext, and the user's text ends the program.

// Users would want these names for themselves.
#undef CONVERT
#undef JOIN
#undef LANES
#undef MASK
#undef REAL
#undef VECTOR
#undef NODATA
#define NODATA NAN

// The members from `radius` on are constants, which the compiler folds away.
typedef struct {
  Window in;
  Kit kit;
  int x;
  int y;
  int radius;
  int input_bands;
  int bands;
  int checked_lines;  // 0 unless the stage checks.
} PixelContext;

// The faults, in the order of stages/custom/kernel.cpp. Table n has the fault FAULT_OF_TABLE + n.
enum {
  FAULT_OF_REACH,
  FAULT_OF_GET_BAND,
  FAULT_OF_PUT_BAND,
  FAULT_OF_SCRATCH,
  FAULT_OF_DEPTH,
  FAULT_OF_TABLE
};

// There is a counter for each kind of fault on each line. `evidence` is never 0.
INLINE void note_fault(PixelContext context, int fault, int line, uint evidence) {
  if (context.checked_lines > 0) {
    raise_counter(context.kit,
                  fault * context.checked_lines + clamp(line, 1, context.checked_lines) - 1,
                  evidence);
  }
}

// An index that is out of range becomes the last, so that no mistake touches other memory.
INLINE int index_within(PixelContext context, int index, int count, int fault, int line) {
  if ((uint)index < (uint)count) {
    return index;
  }
  note_fault(context, fault, line, max((uint)index ^ 0x80000000u, 1u));
  return count > 0 ? count - 1 : 0;
}

INLINE int offset_within(int offset, int reach) {
  return offset < -reach ? -reach : (offset > reach ? reach : offset);
}

INLINE int2 offset_in_square(PixelContext context, int dx, int dy, int line) {
  const int across = offset_within(dx, context.radius);
  const int down = offset_within(dy, context.radius);
  if (across != dx || down != dy) {
    note_fault(
        context, FAULT_OF_REACH, line,
        (uint)(offset_within(dx, 32767) + 32768) << 16 | (uint)(offset_within(dy, 32767) + 32768));
  }
  return (int2)(across, down);
}

INLINE real get_sample(PixelContext context, int dx, int dy, int band, int line) {
  const int2 offset = offset_in_square(context, dx, dy, line);
  band = index_within(context, band, context.input_bands, FAULT_OF_GET_BAND, line);
  return context.input_bands == 0
             ? NAN
             : *sample_at(context.in, context.x + offset.x, context.y + offset.y, band);
}

INLINE void put_sample(PixelContext context, int band, real value, int line) {
  if (index_within(context, band, context.bands, FAULT_OF_PUT_BAND, line) == band) {
    *sample_at(context.kit.out, context.x, context.y, band) = value;
  }
}

// Resets the result and the scratch, so that no pixel depends on the one that used this memory
// before.
INLINE void clear_pixel(PixelContext context) {
  for (int band = 0; band < context.bands; band++) {
    put_sample(context, band, NAN, 0);
  }
  for (int index = 0; index < SCRATCH_FLOATS; index++) {
    scratch_at(context.kit, index) = 0;
  }
}

INLINE int table_index(PixelContext context, int table, int length, long index, int line) {
  const int narrowed = index < INT_MIN ? INT_MIN : (index > INT_MAX ? INT_MAX : (int)index);
  return index_within(context, narrowed, length, FAULT_OF_TABLE + table, line);
}

// stages/custom/kernel_rewriting.cpp puts these into the user's text. `1 ? a : b` is `a` in the
// common type of the two, and does not evaluate `b`.
#define TABLE_INDEX(context, table, length, index) \
  table_index(context, table, length, index, __LINE__)
#define CALL_IN_COMMON_TYPE_2(function, a, b) function(1 ? (a) : (b), 1 ? (b) : (a))
#define CALL_IN_COMMON_TYPE_3(function, a, b, c) \
  function(1 ? (a) : (b) + (c), 1 ? (b) : (a) + (c), 1 ? (c) : (a) + (b))

// The stage defines the type Sample.
#define get(p, dx, dy, band) ((Sample)get_sample((p).millrace, dx, dy, band, __LINE__))
#define put(p, band, value) put_sample((p).millrace, band, value, __LINE__)
#define SCRATCH(p, index)      \
  scratch_at((p).millrace.kit, \
             index_within((p).millrace, index, SCRATCH_FLOATS, FAULT_OF_SCRATCH, __LINE__))
