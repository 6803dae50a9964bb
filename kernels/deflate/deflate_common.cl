// What the deflate kernels share. The generated program defines, before this file:
//   BLOCK_BYTES      the predicted bytes of a tile that make one deflate block
//   RECORD_BYTES     the room that the host gives each Record
//   MOST_ITEMS       the size of the largest work-group
//   FLOAT_PREDICTOR  0 for TIFF's predictor 2, and 1 for its predictor 3
//
// A work-group takes one block. It may have any size, and no byte of the result depends on that.
// All arithmetic is in integers, so none depends on the device either.

#ifndef __ENDIAN_LITTLE__
#error "deflate needs a little-endian device; set encoder: host"
#endif

#define INLINE static inline __attribute__((always_inline))

// Deflate's alphabets (RFC 1951). The header lists the code lengths of the symbols and then those
// of two distances, and codes them in an alphabet of its own.
#define END_OF_BLOCK 256
#define SYMBOLS 286
#define LISTED_LENGTHS (SYMBOLS + 2)
#define HEADER_SYMBOLS 19
#define LONGEST_CODE 15
#define LONGEST_HEADER_CODE 7
#define LONGEST_MATCH 258

// The block's type, the three counts, and the code lengths of the header's alphabet.
#define PREAMBLE_BITS (3 + 14 + 3 * HEADER_SYMBOLS)
#define STORED_HEADER_BYTES 5
#define ADLER_MODULUS 65521

enum Form { CODED, STORED, FOR_HOST };

// What one kernel tells the next about a block.
typedef struct {
  uint form;
  uint bytes;   // The block's size in its stream. Every block starts on a byte.
  uint offset;  // The block's position in the packed buffer.
  uint sum;     // The two halves of Adler-32, both started from zero.
  uint weighted_sum;
  uint cost_with_runs;  // The estimated cost of the block's sample, without and with matches.
  uint cost_with_matches;
  uchar lengths[LISTED_LENGTHS];
  uchar header_lengths[HEADER_SYMBOLS];
} Record;

typedef char record_fits_its_room[sizeof(Record) <= RECORD_BYTES ? 1 : -1];

// A part of a tile's predicted bytes. Its size is a multiple of 256, as the tile's is.
typedef struct {
  int tile;
  int start;
  int bytes;
  bool is_last;
} Block;

INLINE int divide_up(int count, int step) {
  return (count + step - 1) / step;
}

INLINE Block block_at(int tile, int start, int tile_bytes) {
  const Block block = {tile, start, min(BLOCK_BYTES, tile_bytes - start),
                       start + BLOCK_BYTES >= tile_bytes};
  return block;
}

INLINE Block block_of_group(int tile_bytes) {
  const int blocks = divide_up(tile_bytes, BLOCK_BYTES);
  const int group = get_group_id(0);
  return block_at(group / blocks, group % blocks * BLOCK_BYTES, tile_bytes);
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

// A CPU's work-group is one item, which need not pay for an atomic operation.
INLINE void add_to(__local uint* total, uint amount) {
  if (get_local_size(0) == 1) {
    *total += amount;
  } else {
    atomic_add(total, amount);
  }
}

// Returns the sum of the amounts of all earlier work-items (an exclusive scan). Every item must
// call it.
INLINE uint sum_before(uint amount, __local uint* amounts) {
  amounts[get_local_id(0)] = amount;
  local_barrier();
  uint sum = 0;
  for (int item = 0; item < (int)get_local_id(0); item++) {
    sum += amounts[item];
  }
  local_barrier();
  return sum;
}

INLINE int floor_log2(uint value) {
  return 31 - clz(value);
}
