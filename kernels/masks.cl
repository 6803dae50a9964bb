// Converts between nodata and the mask that a file keeps beside its pixels.

// Nodata where the mask is 0.
INLINE void apply_mask(Place place, const vreal* in, const vreal* mask, int bands, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = mask[0] == 0 ? NODATA : in[band];
  }
}

// 255 where any band is valid, else 0.
INLINE void make_mask(Place place, const vreal* in, int bands, vreal* out) {
  out[0] = 0;
  FOR_BANDS(bands) {
    out[0] = is_missing(in[band]) ? out[0] : (vreal)255;
  }
}

// Appends an alpha band, which is `white` where any band is valid, else 0.
INLINE void mask_as_alpha(Place place, const vreal* in, int bands, real white, vreal* out) {
  out[bands] = 0;
  FOR_BANDS(bands) {
    out[band] = in[band];
    out[bands] = is_missing(in[band]) ? out[bands] : (vreal)white;
  }
}
