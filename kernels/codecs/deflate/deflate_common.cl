// What the deflate kernels share. The generated program defines, before this file:
//   BLOCK_BYTES      the predicted bytes of a tile that make one deflate block
//   RECORD_BYTES     the room that the host gives each Record
//   FLOAT_PREDICTOR  0 for TIFF's predictor 2, and 1 for its predictor 3
//   GZIP             1 if each band of a tile counts as a tile, has no predictor, and becomes gzip
//
// A work-group takes one block. It may have any size, and no byte of the result depends on that.
// All arithmetic is in integers, so none depends on the device either.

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
  // The two halves of Adler-32, both started from zero. With GZIP, `sum` is a term of the CRC-32.
  uint sum;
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
