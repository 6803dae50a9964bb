// Reductions across images, band by band. Nodata is skipped, and is the result only where every
// image has it.

INLINE void extreme_across(Place place, const vreal* a, const vreal* b, int bands, int is_least,
                           vreal* out) {
  FOR_BANDS(bands) {
    // Either gives its second argument if one is NaN.
    const vreal extreme = is_least ? lesser(a[band], b[band]) : greater(a[band], b[band]);
    out[band] = is_missing(extreme) ? a[band] : extreme;
  }
}

INLINE void valid_across(Place place, const vreal* a, const vreal* b, int bands, int is_first,
                         vreal* out) {
  FOR_BANDS(bands) {
    const vreal preferred = is_first ? a[band] : b[band];
    out[band] = is_missing(preferred) ? (is_first ? b[band] : a[band]) : preferred;
  }
}

// A mean is carried as each band's sum, then each band's count.
INLINE void start_sums_across(Place place, const vreal* in, int bands, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = is_missing(in[band]) ? (vreal)0 : in[band];
    out[bands + band] = is_missing(in[band]) ? (vreal)0 : (vreal)1;
  }
}

// A weight may be NaN where its image is missing.
INLINE void weigh_sums(Place place, const vreal* sums, const vreal* weight, int bands, vreal* out) {
  FOR_BANDS(2 * bands) {
    out[band] = weight[0] > 0 ? sums[band] * weight[0] : (vreal)0;
  }
}

INLINE void add_across(Place place, const vreal* sums, const vreal* more, int bands, vreal* out) {
  FOR_BANDS(2 * bands) {
    out[band] = sums[band] + more[band];
  }
}

INLINE void count_across(Place place, const vreal* sums, int bands, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = sums[bands + band];
  }
}

INLINE void mean_across(Place place, const vreal* sums, int bands, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = sums[band] / sums[bands + band];
  }
}

// `samples` holds one image's bands after another's.
INLINE void order_images(vreal* samples, int bands, int first, int second) {
  FOR_BANDS(bands) {
    const vreal a = samples[first * bands + band];
    const vreal b = samples[second * bands + band];
    const vmask in_order = a <= b || is_missing(b);
    samples[first * bands + band] = in_order ? a : b;
    samples[second * bands + band] = in_order ? b : a;
  }
}

// One round of Batcher's merge exchange.
INLINE void order_at_distance(vreal* samples, int bands, int count, int distance, int bit,
                              int bit_value) {
  for (int first = 0; first + distance < count; first++) {
    if ((first & bit) == bit_value) {
      order_images(samples, bands, first, first + distance);
    }
  }
}

// Sorts each band's samples in rising order, with nodata last.
INLINE void sort_across(Place place, const vreal* in, int bands, int count, vreal* out) {
  FOR_BANDS(bands * count) {
    out[band] = in[band];
  }
  int top_bit = 1;
  while (2 * top_bit < count) {
    top_bit *= 2;
  }
  for (int bit = top_bit; bit > 0; bit /= 2) {
    order_at_distance(out, bands, count, bit, bit, 0);
    for (int reach = top_bit; reach > bit; reach /= 2) {
      order_at_distance(out, bands, count, reach - bit, bit, bit);
    }
  }
}

// Each further valid sample moves one of the middle two up by a place. The result is their mean,
// or with `takes_lower` the lower.
INLINE void middle_across(Place place, const vreal* sorted, int bands, int count, int takes_lower,
                          vreal* out) {
  FOR_BANDS(bands) {
    vreal lower = sorted[band];
    vreal upper = lower;
    for (int last = 1; last < count; last++) {
      const vmask is_absent = is_missing(sorted[last * bands + band]);
      lower = is_absent ? lower : sorted[last / 2 * bands + band];
      upper = is_absent ? upper : sorted[(last + 1) / 2 * bands + band];
    }
    out[band] = takes_lower ? lower : (lower == upper ? lower : lower / 2 + upper / 2);
  }
}
