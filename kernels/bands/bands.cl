INLINE void pick_bands(Place place, const vreal* in, int bands, __constant real* picked,
                       vreal* out) {
  FOR_BANDS(bands) {
    out[band] = in[(int)picked[band]];
  }
}
