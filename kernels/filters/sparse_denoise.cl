// `patches` holds the residuals that pursuit.cl leaves.
INLINE real mean_residual(Window patches, int x, int y, int band, int patch, int stride) {
  real sum = 0;
  int count = 0;
  for (int down = y % stride; down < patch; down += stride) {
    for (int across = x % stride; across < patch; across += stride) {
      sum += sample_for_lane(patches, (x - across) / stride, (y - down) / stride,
                             (band * patch + down) * patch + across);
      count++;
    }
  }
  return sum / count;
}

// Subtracts the mean residual of the overlapping patches, which is taken to be noise.
INLINE void subtract_residuals(Place place, const vreal* in, Window patches, int bands,
                               int alpha_band, int patch, int stride, int margin, vreal* out) {
  FOR_BANDS(bands) {
    RealLanes noise;
#pragma unroll 1
    for (int lane = 0; lane < LANES; lane++) {
      noise.lane[lane] =
          mean_residual(patches, place.x + lane + margin, place.y + margin, band, patch, stride);
    }
    out[band] = band == alpha_band ? in[band] : in[band] - noise.all;
  }
}
