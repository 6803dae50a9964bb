// The running totals of a projection. Each `run_` function makes a plane's totals from its samples
// and from the totals of the plane before, of which the first plane has none. Nodata is skipped.
// Totals have a group of `bands` for each of their terms.
#include "planes.cl"

INLINE void run_extreme(Place place, const vreal* in, TypedWindow before, Window taps, int bands,
                        int largest, vreal* out) {
  centre_of_planes(place, before, taps, bands, 0, out);
  FOR_BANDS(bands) {
    // Either gives its second argument if one is NaN.
    const vreal extreme = largest ? greater(in[band], out[band]) : lesser(in[band], out[band]);
    out[band] = is_missing(extreme) ? in[band] : extreme;
    if (centre_plane(taps) < 0) {
      out[band] = in[band];
    }
  }
}

// The terms are the sum, with `is_compensated` its rounding error (Knuth's two-sum), and with
// `counts` the number of valid samples.
INLINE void run_sum(Place place, const vreal* in, TypedWindow before, Window taps, int bands,
                    int is_compensated, int counts, vreal* out) {
  centre_of_planes(place, before, taps, (1 + is_compensated + counts) * bands, 0, out);
  FOR_BANDS(bands) {
    const vreal sample = is_missing(in[band]) ? (vreal)0 : in[band];
    const vreal sum = out[band] + sample;
    if (is_compensated) {
      const vreal taken = sum - out[band];
      const vreal error = (out[band] - (sum - taken)) + (sample - taken);
      // An infinite sum has no error.
      out[bands + band] += is_missing(error) ? (vreal)0 : error;
    }
    if (counts) {
      out[(1 + is_compensated) * bands + band] += is_missing(in[band]) ? (vreal)0 : (vreal)1;
    }
    out[band] = sum;
  }
}

INLINE void finish_sum(Place place, const vreal* totals, int bands, int is_compensated, int counts,
                       int is_mean, real planes, vreal* out) {
  FOR_BANDS(bands) {
    const vreal sum = is_compensated ? totals[band] + totals[bands + band] : totals[band];
    const vreal count = counts ? totals[(1 + is_compensated) * bands + band] : (vreal)planes;
    out[band] = count == 0 ? NODATA : (is_mean ? sum / count : sum);
  }
}

// Welford's method, on the differences from the first valid sample, which keep more digits. The
// terms are that sample, the count, the mean difference, and the sum of squared deviations.
INLINE void run_deviation(Place place, const vreal* in, TypedWindow before, Window taps, int bands,
                          vreal* out) {
  centre_of_planes(place, before, taps, 4 * bands, 0, out);
  FOR_BANDS(bands) {
    const vmask skips = is_missing(in[band]);
    const vreal origin = out[bands + band] == 0 ? in[band] : out[band];
    const vreal count = out[bands + band] + 1;
    const vreal deviation = (in[band] - origin) - out[2 * bands + band];
    const vreal mean = out[2 * bands + band] + deviation / count;
    const vreal squares = out[3 * bands + band] + deviation * ((in[band] - origin) - mean);
    out[band] = skips ? out[band] : origin;
    out[bands + band] = skips ? out[bands + band] : count;
    out[2 * bands + band] = skips ? out[2 * bands + band] : mean;
    out[3 * bands + band] = skips ? out[3 * bands + band] : squares;
  }
}

INLINE void finish_deviation(Place place, const vreal* totals, int bands, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = sqrt(totals[3 * bands + band] / totals[bands + band]);
  }
}
