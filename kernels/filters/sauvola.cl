#include "runs.cl"

// v > mean * (1 + k * (deviation / range - 1)), with the mean taken to the left, where it is exact.
INLINE void sauvola(Place place, const vreal* in, const vreal* moments, int bands, int alpha_band,
                    int may_be_missing, int pixels, real k, real range, real white, vreal* out) {
  FOR_BANDS(bands) {
    const vreal mean = moments[MOMENT_MEAN * bands + band];
    const vreal deviation = deviation_of(moments, bands, band, may_be_missing, pixels);
    const vreal above_mean = (in[band] - mean) - moments[MOMENT_REST * bands + band];
    const vreal verdict = above_mean > mean * k * (deviation / range - 1) ? (vreal)255 : (vreal)0;
    const vreal result = is_missing(in[band]) ? NODATA : verdict;
    out[band] = band == alpha_band ? in[band] * 255 / white : result;
  }
}

INLINE int reflected_index(int index, int size) {
  const int period = max(2 * size - 2, 1);
  const int folded = (int)abs(index) % period;
  return folded < size ? folded : period - folded;
}

// The image with a margin that reflects it about its edge pixels, which do not repeat.
INLINE void with_reflected_margin(Place place, Window in, int bands, int margin, int width,
                                  int height, vreal* out) {
  const int x = place.x - margin;
  const int y = reflected_index(place.y - margin, height);
  if (x >= 0 && x + LANES <= width) {
    load_pixels(in, place_at(x, y), bands, out);
    return;
  }
  FOR_BANDS(bands) {
    RealLanes samples;
#pragma unroll 1
    for (int lane = 0; lane < LANES; lane++) {
      // An idle lane's reflection may lie before the window.
      const int column = max(reflected_index(x + lane, width), in.left);
      samples.lane[lane] = *sample_at(in, column, y, band);
    }
    out[band] = samples.all;
  }
}
