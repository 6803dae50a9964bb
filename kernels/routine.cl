// For a graph::Routine: a function of (Place, windows, arguments, Kit) that takes one pixel, and
// stores its own results. The generated program defines, before this file:
//   SCRATCH_SPACE   __private, __local or __global
//   SCRATCH_FLOATS  for each work-item
//   COUNTERS        their number

typedef struct {
  Window out;
  SCRATCH_SPACE float* scratch;
  int scratch_step;
  __global uint* counters;  // The low and the high word of each counter.
} Kit;

// The work-items of a group interleave their scratch, so that their accesses coalesce. On a CPU a
// group is one work-item.
INLINE void share_scratch(Kit* kit, SCRATCH_SPACE float* of_group) {
  kit->scratch_step = LANES > 1 ? 1 : (int)(get_local_size(0) * get_local_size(1));
  kit->scratch = of_group + get_local_id(1) * get_local_size(0) + get_local_id(0);
}

INLINE void share_arena(Kit* kit, SCRATCH_SPACE float* arena) {
  share_scratch(kit,
                arena + get_group_id(0) * get_local_size(0) * get_local_size(1) * SCRATCH_FLOATS);
}

// A pixel's scratch starts with undefined contents.
#define scratch_at(kit, index) (kit).scratch[(index) * (kit).scratch_step]

INLINE void share_counters(Kit* kit, __global uint* counters, int copies) {
  kit->counters = counters + (int)get_group_id(0) % copies * 2 * COUNTERS;
}

// On a CPU the work-item has a copy of the counters to itself. OpenCL 1.2 promises no atomics of
// 64 bits.
INLINE void add_to_counter(Kit kit, int index, uint amount) {
#if LANES > 1
  ((__global ulong*)kit.counters)[index] += amount;
#else
  __global uint* low = kit.counters + 2 * index;
  if (atomic_add(low, amount) > UINT_MAX - amount) {
    atomic_inc(low + 1);
  }
#endif
}

INLINE void raise_counter(Kit kit, int index, uint value) {
#if LANES > 1
  kit.counters[2 * index] = kit.counters[2 * index] > value ? kit.counters[2 * index] : value;
#else
  atomic_max(kit.counters + 2 * index, value);
#endif
}
