// The packed buffer that an encoder fills, which core/packed_tiles.hpp describes.

// An entry of the index, as the host's read_index() reads it.
typedef struct {
  uint offset;
  uint bytes;
  uint for_host;
} Entry;

// The room that a tile of this many bytes takes.
INLINE uint aligned(uint bytes) {
  return (bytes + 3) / 4 * 4;
}
