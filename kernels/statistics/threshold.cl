INLINE void threshold(Place place, const vreal* in, Window levels, int bands, int alpha_band,
                      int associated, real white, vreal* out) {
  FOR_BANDS(bands) {
    const vreal verdict = in[band] > levels.samples[band] ? (vreal)255 : (vreal)0;
    const vreal result = is_missing(in[band]) ? NODATA : verdict;
    out[band] = band == alpha_band ? in[band] * 255 / white : result;
  }
}
