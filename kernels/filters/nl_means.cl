#include "likeness.cl"
#include "strips.cl"

// For each offset in the search square, a strip sums the squared differences along each of its
// patches' rows once, and the patches above one another share those sums.
//
// All bands share the weights, but a strip gives only one band. So the sums are an image of one
// band with `entries` rows for each row of pixels. They hold each band's weighted differences from
// the centre, and then the total of the weights. If samples may be `non_finite` (nodata or
// infinite), each band has a total of its own.

#define MOST_PATCH_ROWS (16 + 2 * 10)

typedef struct {
  Window in;
  int bands;
  int alpha_band;
  int non_finite;
  int radius;
  int entries;
} Patches;

// Makes the colour of clear pixels nodata, so that it cannot make two patches alike or unlike.
INLINE void hide_clear_colour(Place place, const vreal* in, int bands, int alpha_band, vreal* out) {
  FOR_BANDS(bands) {
    const vreal colour = in[alpha_band] > 0 ? in[band] : NODATA;
    out[band] = band == alpha_band ? in[band] : colour;
  }
}

// Compares one row of the patch around `place` with that of the patch `offset` samples further on.
INLINE void compare_patch_row(Patches patches, Place place, int offset, vreal* squares,
                              vreal* pairs) {
  *squares = 0;
  *pairs = 0;
  FOR_BANDS(patches.bands) {
    __global const real* own = sample_at(patches.in, place.x, place.y, band);
    vreal band_squares = 0;
#pragma unroll
    for (int dx = -patches.radius; dx <= patches.radius; dx++) {
      vreal difference = load_lanes(own + dx + offset) - load_lanes(own + dx);
      if (patches.non_finite && band != patches.alpha_band) {
        *pairs += is_missing(difference) ? (vreal)0 : (vreal)1;
        difference = is_missing(difference) ? (vreal)0 : difference;
      }
      band_squares = fma(difference, difference, band_squares);
    }
    *squares += band == patches.alpha_band ? (vreal)0 : band_squares;
  }
}

INLINE vreal sum_of_patch_rows(Patches patches, const vreal* rows) {
  vreal sum = rows[0];
#pragma unroll
  for (int row = 1; row <= 2 * patches.radius; row++) {
    sum += rows[row];
  }
  return sum;
}

INLINE void add_candidate(Patches patches, Place place, int offset, vreal weight, vreal* sums) {
  FOR_BANDS(patches.bands) {
    __global const real* own = sample_at(patches.in, place.x, place.y, band);
    vreal difference = load_lanes(own + offset) - load_lanes(own);
    if (patches.non_finite) {
      const vreal counted = is_missing(difference) ? (vreal)0 : weight;
      difference = counted > 0 ? difference : (vreal)0;
      sums[patches.bands + band] += counted;
    }
    sums[band] = fma(weight, difference, sums[band]);
  }
  if (!patches.non_finite) {
    sums[patches.bands] += weight;
  }
}

INLINE void add_candidates(Patches patches, Place first, int rows, int dx, int dy, real sharpness,
                           vreal* sums) {
  const int offset = dy * patches.in.pitch + dx;
  const int side = 2 * patches.radius + 1;
  vreal squares[MOST_PATCH_ROWS];
  vreal pairs[MOST_PATCH_ROWS];
#pragma unroll 1
  for (int row = 0; row < rows + side - 1; row++) {
    vreal row_pairs;
    compare_patch_row(patches, place_at(first.x, first.y - patches.radius + row), offset,
                      squares + row, &row_pairs);
    if (patches.non_finite) {
      pairs[row] = row_pairs;
    }
  }
#pragma unroll 1
  for (int row = 0; row < rows; row++) {
    const Place place = place_at(first.x, first.y + row);
    const vreal total = sum_of_patch_rows(patches, squares + row);
    const vreal distance = patches.non_finite ? total / sum_of_patch_rows(patches, pairs + row)
                                              : total * ((real)1 / (side * side * patches.bands));
    vreal weight = likeness_weight(distance * sharpness * -sharpness);
    if (patches.alpha_band >= 0) {
      weight *= likeness_coverage(patches.in, place.x + dx, place.y + dy, patches.alpha_band);
    }
    add_candidate(patches, place, offset, weight, sums + row * patches.entries);
  }
}

INLINE void nl_means_sums(Strip strip, Window in, int bands, int alpha_band, int non_finite,
                          int entries, int patch_radius, int search_radius, real sharpness,
                          vreal* out) {
  const Patches patches = {in, bands, alpha_band, non_finite, patch_radius, entries};
  const Place first = place_at(strip.x, strip.top / entries);
  const int skipped = strip.top % entries;
  const int rows = (skipped + strip.rows + entries - 1) / entries;
  for (int entry = 0; entry < rows * entries; entry++) {
    out[entry] = 0;
  }
#pragma unroll 1
  for (int dy = -search_radius; dy <= search_radius; dy++) {
#pragma unroll 1
    for (int dx = -search_radius; dx <= search_radius; dx++) {
      add_candidates(patches, first, rows, dx, dy, sharpness, out);
    }
  }
  for (int entry = 0; skipped > 0 && entry < strip.rows; entry++) {
    out[entry] = out[entry + skipped];
  }
}

INLINE void nl_means(Place place, Window in, Window sums, int bands, int alpha_band, int non_finite,
                     int entries, vreal* out) {
  FOR_BANDS(bands) {
    const int top = place.y * entries;
    const vreal differences = load_lanes(sample_at(sums, place.x, top + band, 0));
    const vreal weights =
        load_lanes(sample_at(sums, place.x, top + bands + (non_finite ? band : 0), 0));
    out[band] = likeness_mean(in, place, band, alpha_band, differences, weights);
  }
}
