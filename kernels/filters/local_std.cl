#include "runs.cl"

INLINE void local_std(Place place, const vreal* in, const vreal* moments, int bands, int alpha_band,
                      int may_be_missing, int pixels, vreal* out) {
  FOR_BANDS(bands) {
    const vreal deviation = deviation_of(moments, bands, band, may_be_missing, pixels);
    const vreal result = is_missing(in[band]) ? NODATA : deviation;
    out[band] = band == alpha_band ? in[band] : result;
  }
}
