// A tile that is being encoded: its pixels, and its blocks. The Scan has the size of a tile.

// A block's coefficients in zigzag order, and a bit for each that is not 0, the first highest.
typedef struct {
  ulong nonzero;
  short coefficients[64];
} Block;

typedef char block_fits_its_room[sizeof(Block) == BLOCK_RECORD_BYTES ? 1 : -1];

// The pixels of one tile. Beyond the chunk, its last column and its last row are repeated.
typedef struct {
  __global const uchar* first;
  int pitch;
  int bands;
  int2 last;  // The last pixel that lies in the chunk.
  int rows;   // The rows that are coded.
} Tile;

// `chunk` is its width and its height, and then whether a tile at its bottom has all its rows.
INLINE Tile tile_at(int index, __global const Scan* scan, __global const uchar* samples,
                    int4 chunk) {
  const int2 size = (int2)(scan->width, scan->height);
  const int across = divide_up(chunk.x, size.x);
  const int2 corner = (int2)(index % across, index / across) * size;
  const int bands = scan->component_count;
  const int2 last = min(chunk.xy - corner, size) - 1;
  const Tile tile = {samples + (corner.y * chunk.x + corner.x) * bands, chunk.x * bands, bands,
                     last, chunk.z ? size.y : last.y + 1};
  return tile;
}

INLINE __global const uchar* pixel_at(const Tile* tile, int x, int y) {
  return tile->first + min(y, tile->last.y) * tile->pitch + min(x, tile->last.x) * tile->bands;
}
