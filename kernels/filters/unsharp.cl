INLINE void unsharp(Place place, const vreal* in, const vreal* blurred, int bands, real amount,
                    real threshold, vreal* out) {
  FOR_BANDS(bands) {
    const vreal detail = in[band] - blurred[band];
    const vreal sharpened = fma(detail, (vreal)amount, in[band]);
    out[band] = greater(detail, -detail) >= threshold ? sharpened : in[band];
  }
}
