// `factors` holds each band's scale, then its offset.
INLINE void unscale(Place place, const vreal* in, int bands, const real* factors, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = fma(in[band], (vreal)factors[2 * band], (vreal)factors[2 * band + 1]);
  }
}
