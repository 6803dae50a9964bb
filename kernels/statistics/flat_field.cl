// Returns the band of a calibration frame to use. A frame has all of the image's bands, those
// before its alpha, or a single band.
INLINE int frame_band(int band, int frame_bands) {
  return min(band, frame_bands - 1);
}

INLINE void subtract_dark(Place place, const vreal* in, const vreal* dark, int bands, int in_bands,
                          int dark_bands, int alpha_band, vreal* out) {
  FOR_BANDS(bands) {
    const vreal sample = in[frame_band(band, in_bands)];
    out[band] = band == alpha_band ? sample : sample - dark[frame_band(band, dark_bands)];
  }
}

INLINE void flat_field(Place place, const vreal* in, const vreal* response, Window means, int bands,
                       int response_bands, int alpha_band, vreal* out) {
  FOR_BANDS(bands) {
    const int own = frame_band(band, response_bands);
    const vreal result =
        response[own] == 0 ? NODATA : in[band] / response[own] * means.samples[own];
    out[band] = band == alpha_band ? in[band] : result;
  }
}
