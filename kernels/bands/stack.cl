INLINE void join_bands(Place place, const vreal* first, const vreal* second, int first_bands,
                       int second_bands, vreal* out) {
  FOR_BANDS(first_bands) {
    out[band] = first[band];
  }
  FOR_BANDS(second_bands) {
    out[first_bands + band] = second[band];
  }
}
