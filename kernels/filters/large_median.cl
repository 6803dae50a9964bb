#include "strips.cl"

// The median of whole numbers of 8 or 16 bits, from histograms that slide down each lane's column.
//
// A key is a sample less the type's lowest. The coarse histogram counts the keys' high bits, which
// are all of an 8-bit key. The fine one counts a page of keys around the median, and is counted
// afresh when the median leaves that. A GPU has room for a page of only one coarse bin.

#if LANES == 1
#define COARSE_BITS 8
#define PAGE_KEYS 256
#else
#define COARSE_BITS 10
#define PAGE_KEYS 8192
#endif
// Padding that keeps the lanes' counts of one key out of the same cache set.
#define COUNTS_GAP (2 * (LANES - 1))

typedef ushort CoarseCounts[(1 << COARSE_BITS) + COUNTS_GAP];
typedef ushort FineCounts[PAGE_KEYS + COUNTS_GAP];

typedef struct {
  __global const real* corner;
  int pitch;
  int side;
  int may_be_missing;
  int lowest;
  int highest;
  int fine_bits;  // The low bits of a key, which its coarse bin does not determine.
  CoarseCounts* coarse;
  FineCounts* fine;
} Square;

// Where each lane's last search ended.
typedef struct {
  IntLanes count;
  IntLanes bin;
  IntLanes count_below_bin;
  IntLanes page_start;
} Search;

INLINE void clear_counts(ushort* counts, int count) {
  for (int index = 0; index < count; index++) {
    counts[index] = 0;
  }
}

// A change of 1 adds a row to the counts, and -1 takes it out.
INLINE void count_row(Square square, Search* search, int row, int change) {
  for (int column = 0; column < square.side; column++) {
    const vreal sample = load_lanes(square.corner + row * square.pitch + column);
    const vreal inside = lesser(greater(sample, (vreal)square.lowest), (vreal)square.highest);
    const vint keys = CONVERT(int, inside) - square.lowest;
    const IntLanes bins = {keys >> square.fine_bits};
    const IntLanes in_page = {keys - search->page_start.all};
    IntLanes changes = {(vint)change};
    if (square.may_be_missing) {
      changes.all = CONVERT(int, is_missing(sample)) ? (vint)0 : changes.all;
    }
    search->count.all += changes.all;
    // A sign rather than a comparison, which Oclgrind 21.10 would count as 255.
    search->count_below_bin.all += ((bins.all - search->bin.all) >> 31) & changes.all;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
      square.coarse[lane][bins.lane[lane]] += changes.lane[lane];
      if (square.fine_bits > 0 && (uint)in_page.lane[lane] < PAGE_KEYS) {
        square.fine[lane][in_page.lane[lane]] += changes.lane[lane];
      }
    }
  }
}

INLINE void count_page(Square square, int lane, int page_start) {
  clear_counts(square.fine[lane], PAGE_KEYS);
  for (int row = 0; row < square.side; row++) {
    for (int column = 0; column < square.side; column++) {
      const real sample = square.corner[row * square.pitch + column + lane];
      const real in_page = sample - (square.lowest + page_start);
      if (in_page >= 0 && in_page < PAGE_KEYS) {
        square.fine[lane][(int)in_page]++;
      }
    }
  }
}

// `rank` counts from 0.
INLINE int key_of_rank(Square square, Search* search, int lane, int rank) {
  const ushort* coarse = square.coarse[lane];
  int bin = search->bin.lane[lane];
  int below = search->count_below_bin.lane[lane];
  while (below > rank) {
    bin--;
    below -= coarse[bin];
  }
  while (below + coarse[bin] <= rank) {
    below += coarse[bin];
    bin++;
  }
  search->bin.lane[lane] = bin;
  search->count_below_bin.lane[lane] = below;
  if (square.fine_bits == 0) {
    return bin;
  }

  const int bin_start = bin << square.fine_bits;
  if ((uint)(bin_start - search->page_start.lane[lane]) >= PAGE_KEYS) {
    const int bins_in_page = PAGE_KEYS >> square.fine_bits;
    search->page_start.lane[lane] = bin_start - (bins_in_page / 2 << square.fine_bits);
    count_page(square, lane, search->page_start.lane[lane]);
  }
  const ushort* fine = square.fine[lane] + (bin_start - search->page_start.lane[lane]);
  int in_bin = 0;
  while (below + fine[in_bin] <= rank) {
    below += fine[in_bin];
    in_bin++;
  }
  return bin_start + in_bin;
}

// An even count of valid samples gives the mean of the middle two, or the lower.
INLINE real middle_of_lane(Square square, Search* search, int lane, int takes_lower) {
  const int radius = square.side / 2;
  if (square.may_be_missing && is_missing(square.corner[radius * square.pitch + radius + lane])) {
    return NAN;
  }
  const int count = search->count.lane[lane];
  const int high = key_of_rank(square, search, lane, count / 2);
  const int is_even = square.may_be_missing && count % 2 == 0;
  const int low = is_even ? key_of_rank(square, search, lane, count / 2 - 1) : high;
  return (real)(low + (takes_lower ? low : high)) / 2 + square.lowest;
}

INLINE void median_by_histogram(Strip strip, Window in, int radius, int may_be_missing,
                                int takes_lower, int bits, int lowest, vreal* out) {
  CoarseCounts coarse[LANES];
  FineCounts fine[LANES];
  Square square = {.corner = sample_at(in, strip.x - radius, strip.top - radius, strip.band),
                   .pitch = in.pitch,
                   .side = 2 * radius + 1,
                   .may_be_missing = may_be_missing,
                   .lowest = lowest,
                   .highest = lowest + (1 << bits) - 1,
                   .fine_bits = bits > COARSE_BITS ? bits - COARSE_BITS : 0,
                   .coarse = coarse,
                   .fine = fine};
  Search search = {{(vint)0}, {(vint)0}, {(vint)0}, {(vint)-PAGE_KEYS}};
  for (int lane = 0; lane < LANES; lane++) {
    clear_counts(coarse[lane], 1 << (bits - square.fine_bits));
  }
  for (int row = 0; row < square.side - 1; row++) {
    count_row(square, &search, row, 1);
  }
  for (int row = 0; row < strip.rows; row++) {
    count_row(square, &search, square.side - 1, 1);
    RealLanes medians = {(vreal)0};
    for (int lane = 0; lane < busy_lanes(strip); lane++) {
      medians.lane[lane] = middle_of_lane(square, &search, lane, takes_lower);
    }
    out[row] = medians.all;
    count_row(square, &search, 0, -1);
    square.corner += in.pitch;
  }
}
