// Means and deviations over a run of pixels along one axis. A run is made of shorter runs, its
// blocks, which lie side by side around its centre, and of single pixels at both ends. Nothing is
// ever taken out of a sum, and the order of its terms is the same for every pixel.
#include "typed_windows.cl"

// The arguments that stages/filters/box_sums.cpp gives for each level.
#define RUN_PARAMETERS \
  int vertical, int radius, int block_pairs, int block_px, int blocks_shift, int singles_shift

// The bands of a window from a first one on, seen along the axis from a run's centre.
typedef struct {
  TypedWindow window;
  sample_distance centre;
  sample_distance step;
} RunLine;

INLINE RunLine run_line(TypedWindow window, Place place, int first_band, int vertical, int shift) {
  const sample_distance step = vertical ? window.pitch : 1;
  const RunLine line = {window, sample_index(window, place.x, place.y, first_band) + shift * step,
                        step};
  return line;
}

INLINE vreal run_sample(RunLine line, int band, sample_distance offset) {
  return read_lanes(line.window, line.centre + band_offset(line.window, band) + offset * line.step);
}

INLINE int first_single(int block_pairs, int block_px) {
  return block_pairs * block_px + block_px / 2 + 1;
}

INLINE void mean_of_run(Place place, TypedWindow blocks, TypedWindow singles, RUN_PARAMETERS,
                        int bands, vreal* out) {
  // A power of two, which rounds nothing, and keeps a sum of the largest samples finite.
  const real shrink = (real)1 / 4096;
  const RunLine middle = run_line(blocks, place, 0, vertical, blocks_shift);
  const RunLine ends = run_line(singles, place, 0, vertical, singles_shift);
  FOR_BANDS(bands) {
    out[band] = 0;
  }
  for (int block = -block_pairs; block <= block_pairs; block++) {
    FOR_BANDS(bands) {
      out[band] = fma(run_sample(middle, band, (sample_distance)block * block_px),
                      (vreal)(block_px * shrink), out[band]);
    }
  }
  for (sample_distance distance = first_single(block_pairs, block_px); distance <= radius;
       distance++) {
    FOR_BANDS(bands) {
      out[band] = fma(run_sample(ends, band, -distance), (vreal)shrink, out[band]);
      out[band] = fma(run_sample(ends, band, distance), (vreal)shrink, out[band]);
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
  int bands;  // Of each group.
  int holds_samples;
  int may_be_missing;
  int pixels_each;
} MomentsLine;

INLINE Moments moments_at(MomentsLine from, int band, sample_distance offset) {
  Moments part = {(vreal)from.pixels_each, run_sample(from.line, band, offset), (vreal)0, (vreal)0};
  if (!from.holds_samples) {
    part.rest = run_sample(from.line, MOMENT_REST * from.bands + band, offset);
    part.squares = run_sample(from.line, MOMENT_SQUARES * from.bands + band, offset);
    if (from.may_be_missing) {
      part.count -= run_sample(from.line, MOMENT_MISSING * from.bands + band, offset);
    }
  } else if (from.may_be_missing) {
    part.count = is_missing(part.mean) ? (vreal)0 : (vreal)1;
    part.mean = is_missing(part.mean) ? (vreal)0 : part.mean;
  }
  return part;
}

// Sums of the differences from a pivot.
typedef struct {
  vreal pivot;
  vreal count;
  vreal sum;
  vreal squares;
} PivotSums;

INLINE PivotSums no_sums(vreal pivot) {
  const PivotSums sums = {pivot, (vreal)0, (vreal)0, (vreal)0};
  return sums;
}

INLINE void add_moments(MomentsLine from, int bands, sample_distance offset, PivotSums* sums) {
  FOR_BANDS(bands) {
    const Moments part = moments_at(from, band, offset);
    const vreal beyond = part.mean - sums[band].pivot;
    const vreal difference = from.holds_samples ? beyond : beyond + part.rest;
    const vreal weighted = part.count * difference;
    sums[band].count += part.count;
    sums[band].sum += weighted;
    sums[band].squares += fma(weighted, difference, part.squares);
  }
}

INLINE void add_run(MomentsLine blocks, MomentsLine singles, int bands, int radius, int block_pairs,
                    int block_px, PivotSums* sums) {
#pragma unroll 1
  for (sample_distance block = -block_pairs; block <= block_pairs; block++) {
    add_moments(blocks, bands, block * block_px, sums);
  }
#pragma unroll 1
  for (sample_distance distance = first_single(block_pairs, block_px); distance <= radius;
       distance++) {
    add_moments(singles, bands, -distance, sums);
    add_moments(singles, bands, distance, sums);
  }
}

// `shift` is the mean less the pivot, and `own` is the band's place in the first group.
INLINE void store_moments(PivotSums sums, vreal shift, int bands, vreal* own) {
  const vreal mean = sums.pivot + shift;
  own[MOMENT_MEAN * bands] = mean;
  own[MOMENT_REST * bands] = shift - (mean - sums.pivot);
  own[MOMENT_SQUARES * bands] = greater((vreal)0, sums.squares - sums.sum * shift);
}

// Squares are summed about a pivot that is near the mean, so little cancels. The middle block's
// mean is near enough, since that block is a large share of the run, unless it has holes.
INLINE void moments_of_run(Place place, TypedWindow blocks, TypedWindow singles, RUN_PARAMETERS,
                           int bands, int may_be_missing, int blocks_hold_samples,
                           int singles_hold_samples, int pixels_across, vreal* out) {
  const real pixels = (2 * radius + 1) * pixels_across;
  // A CPU interleaves the bands' sums, so that it need not finish one before it starts the next.
  const int together = LANES == 1 ? 1 : bands_in_group(bands);
  FOR_GROUPS_OF_BANDS(bands, together) {
    const MomentsLine middle = {run_line(blocks, place, first, vertical, blocks_shift), bands,
                                blocks_hold_samples, may_be_missing, block_px * pixels_across};
    const MomentsLine ends = {run_line(singles, place, first, vertical, singles_shift), bands,
                              singles_hold_samples, may_be_missing, pixels_across};
    PivotSums sums[FEW_BANDS];
    vreal counts[FEW_BANDS];
    FOR_BANDS(together) {
      sums[band] = no_sums(may_be_missing ? (vreal)0 : moments_at(middle, band, 0).mean);
      counts[band] = pixels;
    }
    if (may_be_missing) {
      add_run(middle, ends, together, radius, block_pairs, block_px, sums);
      FOR_BANDS(together) {
        out[MOMENT_MISSING * bands + first + band] = pixels - sums[band].count;
        counts[band] = greater(sums[band].count, (vreal)1);
        sums[band] = no_sums(sums[band].sum / counts[band]);
      }
    }
    add_run(middle, ends, together, radius, block_pairs, block_px, sums);
    FOR_BANDS(together) {
      store_moments(sums[band], sums[band].sum / counts[band], bands, out + first + band);
    }
  }
}

// Returns the standard deviation, which is infinite where the window holds an infinity.
INLINE vreal deviation_of(const vreal* moments, int bands, int band, int may_be_missing,
                          int pixels) {
  const vreal missing = may_be_missing ? moments[MOMENT_MISSING * bands + band] : (vreal)0;
  const vreal variance = moments[MOMENT_SQUARES * bands + band] / ((real)pixels - missing);
  return is_missing(variance) ? (vreal)INFINITY : sqrt(variance);
}
