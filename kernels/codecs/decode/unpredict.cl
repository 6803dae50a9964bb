// Undoes TIFF's predictor and byte order, and puts the samples of each piece in the tile cache. A
// work-item has one band of one row.

// The values of the Predictor tag.
enum Predictor { NO_PREDICTOR = 1, HORIZONTAL_PREDICTOR, FLOATING_POINT_PREDICTOR };

// The cells of one band of a row, and the place of its samples.
typedef struct {
  __global const Cell* cells;  // The row's first cell.
  __global uchar* samples;     // The band's first sample.
  int width;
  int band;
  int bands;
  int pixel_bytes;
} Line;

INLINE void unpredict_words(Line line, int sample_bytes, bool accumulates, bool is_swapped) {
  ulong previous = 0;
#pragma unroll 4
  for (int x = 0; x < line.width; x++) {
    __global const Cell* cells = line.cells + (x * line.bands + line.band) * sample_bytes;
    ulong word = 0;
    for (int byte = 0; byte < sample_bytes; byte++) {
      word |= (ulong)cells[is_swapped ? sample_bytes - 1 - byte : byte] << 8 * byte;
    }
    word += previous;
    previous = accumulates ? word : 0;
    for (int byte = 0; byte < sample_bytes; byte++) {
      line.samples[x * line.pixel_bytes + byte] = word >> 8 * byte;
    }
  }
}

// The row holds a run for each byte of a sample, the highest first, and is differenced as bytes.
INLINE void unpredict_floats(Line line, int sample_bytes) {
  uchar sum = 0;
#pragma unroll 1
  for (int run = 0; run < sample_bytes; run++) {
#pragma unroll 8
    for (int x = 0; x < line.width; x++) {
      sum += line.cells[(run * line.width + x) * line.bands + line.band];
      line.samples[x * line.pixel_bytes + sample_bytes - 1 - run] = sum;
    }
  }
}

// `bands` are those of one stream, and `pixel_bytes` covers all of the image's.
__kernel void unpredict(__global const Stream* streams, __global const Piece* pieces,
                        __global uchar* restrict scratch, __global uchar* restrict cache, int width,
                        int pixel_bytes, int bands, int sample_bytes, int predictor,
                        int is_swapped) {
  const Piece piece = pieces[get_global_id(1)];
  const int row = get_global_id(0) / bands;
  const int band = get_global_id(0) % bands;
  if (row >= piece.rows) {
    return;
  }
  const Line line = {cells_of(streams + piece.stream, scratch) + row * width * bands * sample_bytes,
                     cache + piece.cache_offset + row * width * pixel_bytes + band * sample_bytes,
                     width,
                     band,
                     bands,
                     pixel_bytes};
  const bool accumulates = predictor == HORIZONTAL_PREDICTOR;
  // The sizes are constants here, so that their loops over bytes are unrolled.
  if (predictor == FLOATING_POINT_PREDICTOR) {
    unpredict_floats(line, sample_bytes);
  } else if (sample_bytes == 1) {
    unpredict_words(line, 1, accumulates, false);
  } else if (sample_bytes == 2) {
    unpredict_words(line, 2, accumulates, is_swapped);
  } else if (sample_bytes == 4) {
    unpredict_words(line, 4, accumulates, is_swapped);
  } else {
    unpredict_words(line, 8, accumulates, is_swapped);
  }
}
