// Means and deviations over a run of pixels along one axis. A run is made of shorter runs, its
// blocks, which lie side by side around its centre, and of single pixels at both ends. Nothing is
// ever taken out of a sum, and the order of its terms is the same for every pixel.

// The arguments that stages/filters/box_sums.cpp gives for each level.
#define RUN_PARAMETERS \
  int vertical, int radius, int block_pairs, int block_px, int blocks_shift, int singles_shift

// One band of a window, seen along the axis from a run's centre.
typedef struct {
  __global const real* centre;
  int step;
} RunLine;

INLINE RunLine run_line(Window window, Place place, int band, int vertical, int shift) {
  const int step = vertical ? window.pitch : 1;
  const RunLine line = {
      sample_at(window, place.x + (vertical ? 0 : shift), place.y + (vertical ? shift : 0), band),
      step};
  return line;
}

INLINE vreal run_sample(RunLine line, int offset) {
  return load_lanes(line.centre + offset * line.step);
}

INLINE int first_single(int block_pairs, int block_px) {
  return block_pairs * block_px + block_px / 2 + 1;
}

INLINE void mean_of_run(Place place, Window blocks, Window singles, RUN_PARAMETERS, int bands,
                        vreal* out) {
  // A power of two, which rounds nothing, and keeps a sum of the largest samples finite.
  const real shrink = (real)1 / 4096;
  FOR_BANDS(bands) {
    out[band] = 0;
  }
  for (int block = -block_pairs; block <= block_pairs; block++) {
    FOR_BANDS(bands) {
      const RunLine line = run_line(blocks, place, band, vertical, blocks_shift);
      out[band] = fma(run_sample(line, block * block_px), (vreal)(block_px * shrink), out[band]);
    }
  }
  for (int distance = first_single(block_pairs, block_px); distance <= radius; distance++) {
    FOR_BANDS(bands) {
      const RunLine line = run_line(singles, place, band, vertical, singles_shift);
      out[band] = fma(run_sample(line, -distance), (vreal)shrink, out[band]);
      out[band] = fma(run_sample(line, distance), (vreal)shrink, out[band]);
    }
  }
  FOR_BANDS(bands) {
    out[band] /= (2 * radius + 1) * shrink;
  }
}

// An image of moments has these groups of bands. The last is there only if samples may be missing.
// All four are 0 for valid zeros, so `edge: zero` holds for moments as it does for samples.
enum {
  MOMENT_MEAN,
  MOMENT_REST,     // What rounding took from the mean.
  MOMENT_SQUARES,  // The sum of the squared differences from the mean.
  MOMENT_MISSING   // The number of missing samples.
};

typedef struct {
  vreal count;
  vreal mean;
  vreal rest;
  vreal squares;
} Moments;

typedef struct {
  RunLine line;
  int group_step;  // The stride from one group of bands to the next.
  int holds_samples;
  int may_be_missing;
  int pixels_each;
} MomentsLine;

INLINE Moments moments_at(MomentsLine from, int offset) {
  __global const real* first = from.line.centre + offset * from.line.step;
  Moments part = {(vreal)from.pixels_each, load_lanes(first), (vreal)0, (vreal)0};
  if (!from.holds_samples) {
    part.rest = load_lanes(first + MOMENT_REST * from.group_step);
    part.squares = load_lanes(first + MOMENT_SQUARES * from.group_step);
    if (from.may_be_missing) {
      part.count -= load_lanes(first + MOMENT_MISSING * from.group_step);
    }
  } else if (from.may_be_missing) {
    part.count = is_missing(part.mean) ? (vreal)0 : (vreal)1;
    part.mean = is_missing(part.mean) ? (vreal)0 : part.mean;
  }
  return part;
}

// Sums of the differences from a pivot.
typedef struct {
  vreal count;
  vreal sum;
  vreal squares;
} PivotSums;

INLINE void add_moments(MomentsLine from, int offset, vreal pivot, PivotSums* sums) {
  const Moments part = moments_at(from, offset);
  const vreal difference = from.holds_samples ? part.mean - pivot : (part.mean - pivot) + part.rest;
  const vreal weighted = part.count * difference;
  sums->count += part.count;
  sums->sum += weighted;
  sums->squares += fma(weighted, difference, part.squares);
}

INLINE PivotSums sums_about(vreal pivot, MomentsLine blocks, MomentsLine singles, int radius,
                            int block_pairs, int block_px) {
  PivotSums sums = {(vreal)0, (vreal)0, (vreal)0};
#pragma unroll 1
  for (int block = -block_pairs; block <= block_pairs; block++) {
    add_moments(blocks, block * block_px, pivot, &sums);
  }
#pragma unroll 1
  for (int distance = first_single(block_pairs, block_px); distance <= radius; distance++) {
    add_moments(singles, -distance, pivot, &sums);
    add_moments(singles, distance, pivot, &sums);
  }
  return sums;
}

// Squares are summed about a pivot that is near the mean, so little cancels. The middle block's
// mean is near enough, since that block is a large share of the run, unless it has holes.
INLINE void moments_of_run(Place place, Window blocks, Window singles, RUN_PARAMETERS, int bands,
                           int may_be_missing, int blocks_hold_samples, int singles_hold_samples,
                           int pixels_across, vreal* out) {
  const real pixels = (2 * radius + 1) * pixels_across;
  FOR_BANDS(bands) {
    const MomentsLine middle = {run_line(blocks, place, band, vertical, blocks_shift),
                                bands * blocks.band_stride, blocks_hold_samples, may_be_missing,
                                block_px * pixels_across};
    const MomentsLine ends = {run_line(singles, place, band, vertical, singles_shift),
                              bands * singles.band_stride, singles_hold_samples, may_be_missing,
                              pixels_across};
    vreal pivot = moments_at(middle, 0).mean;
    vreal count = pixels;
    if (may_be_missing) {
      const PivotSums rough = sums_about(0, middle, ends, radius, block_pairs, block_px);
      out[MOMENT_MISSING * bands + band] = pixels - rough.count;
      count = greater(rough.count, (vreal)1);
      pivot = rough.sum / count;
    }
    const PivotSums sums = sums_about(pivot, middle, ends, radius, block_pairs, block_px);
    const vreal shift = sums.sum / count;
    const vreal mean = pivot + shift;
    out[MOMENT_MEAN * bands + band] = mean;
    out[MOMENT_REST * bands + band] = shift - (mean - pivot);
    out[MOMENT_SQUARES * bands + band] = greater((vreal)0, sums.squares - sums.sum * shift);
  }
}

// Returns the standard deviation, which is infinite where the window holds an infinity.
INLINE vreal deviation_of(const vreal* moments, int bands, int band, int may_be_missing,
                          int pixels) {
  const vreal missing = may_be_missing ? moments[MOMENT_MISSING * bands + band] : (vreal)0;
  const vreal variance = moments[MOMENT_SQUARES * bands + band] / ((real)pixels - missing);
  return is_missing(variance) ? (vreal)INFINITY : sqrt(variance);
}
