// What the decoders share. The host decodes every stream that a decoder refuses, and reports any
// damage itself. So a decoder may refuse whatever is unusual or slow, but must accept only what the
// host would decode to the same samples.

// A compressed stream. The layout must match StreamRecord in device/codecs/batch.hpp.
typedef struct {
  uint offset;  // The position of its bytes in the batch's data, which is a multiple of 4.
  uint bytes;
  uint scratch;  // The position of its decoded rows in the scratch buffer: a multiple of 16 bytes.
  uint first_row;  // The scratch buffer gets the rows from `first_row` to `end_row`.
  uint end_row;
  uint checked_rows;   // An earlier batch has found this many rows of a JPEG to be sound.
  uint first_section;  // The index of a JPEG's first Section.
  uint decoded_bytes;  // The first inflate kernel leaves these two for the second.
  uint checksum;
  uint is_refused;
} Stream;

// The rows of a stream that belong to one block. The layout must match PieceRecord there.
typedef struct {
  uint stream;
  uint first_row;
  uint rows;
  uint cache_offset;  // The position of its first sample in the tile cache, in bytes.
} Piece;

// Inflate and LZW decode each byte to a cell of 16 bits, which also has room for a reference to an
// earlier cell.
typedef ushort Cell;

INLINE __global Cell* cells_of(__global const Stream* stream, __global uchar* scratch) {
  return (__global Cell*)(scratch + stream->scratch);
}
