// How the work-items of a codec's kernel cooperate. A work-group may have any size up to
// MOST_ITEMS, which the generated program defines, and no result depends on that size.

#ifndef __ENDIAN_LITTLE__
#error "the codecs need a little-endian device; set encoder and decoder to host"
#endif

#define INLINE static inline __attribute__((always_inline))

INLINE int divide_up(int count, int step) {
  return (count + step - 1) / step;
}

INLINE int floor_log2(uint value) {
  return 31 - clz(value);
}

// Loops over the indices below `count`, interleaved among the work-items.
#define FOR_EACH(index, count) \
  for (int index = get_local_id(0); index < (count); index += get_local_size(0))

typedef struct {
  int first;
  int end;
} Share;

// Returns this work-item's consecutive range of the indices below `count`, for work that must keep
// its order.
INLINE Share share_of(int count) {
  const int each = divide_up(count, get_local_size(0));
  const int first = min((int)get_local_id(0) * each, count);
  const Share share = {first, min(first + each, count)};
  return share;
}

INLINE bool is_first_item(void) {
  return get_local_id(0) == 0;
}

INLINE bool is_last_item(void) {
  return get_local_id(0) == get_local_size(0) - 1;
}

INLINE void local_barrier(void) {
  barrier(CLK_LOCAL_MEM_FENCE);
}

// Also lets the work-items see what the others have written to global memory.
INLINE void global_barrier(void) {
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

// A CPU's work-group is one item, which need not pay for an atomic operation.
INLINE void add_to(__local uint* total, uint amount) {
  if (get_local_size(0) == 1) {
    *total += amount;
  } else {
    atomic_add(total, amount);
  }
}

// Room for a prefix sum, which is taken within runs of work-items and then across the runs.
#define RUN_ITEMS 16
typedef struct {
  uint of_items[MOST_ITEMS];
  uint of_runs[MOST_ITEMS / RUN_ITEMS];
} Amounts;

typedef struct {
  uint before;  // The sum over all earlier work-items.
  uint total;
} Sums;

// Sums an amount over the work-group. Every work-item must call it.
INLINE Sums sums_of(uint amount, __local Amounts* amounts) {
  const int item = get_local_id(0);
  const int run = item / RUN_ITEMS;
  amounts->of_items[item] = amount;
  local_barrier();
  Sums sums = {0, 0};
  for (int other = run * RUN_ITEMS; other < item; other++) {
    sums.before += amounts->of_items[other];
  }
  if (item % RUN_ITEMS == RUN_ITEMS - 1 || is_last_item()) {
    amounts->of_runs[run] = sums.before + amount;
  }
  local_barrier();
  for (int other = 0; other < divide_up(get_local_size(0), RUN_ITEMS); other++) {
    sums.before += other < run ? amounts->of_runs[other] : 0;
    sums.total += amounts->of_runs[other];
  }
  return sums;
}
