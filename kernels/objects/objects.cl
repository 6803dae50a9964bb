// Prepares an image for a function of pipeline/objects.

// A MaskCode of pipeline/objects/functions.hpp: 0 for background, 1 for any other value, and
// `missing_code` for nodata.
INLINE void mask_codes(Place place, const vreal* in, int missing_code, vreal* out) {
  const vreal code = in[0] == 0 ? (vreal)0 : (vreal)1;
  out[0] = is_missing(in[0]) ? (vreal)missing_code : code;
}

// The height, which is nodata outside the mask, and the marker.
INLINE void marked_relief(Place place, const vreal* relief, const vreal* markers, const vreal* mask,
                          int has_mask, vreal* out) {
  const vreal inside = is_missing(mask[0]) ? NODATA : relief[0];
  out[0] = has_mask ? (mask[0] == 0 ? NODATA : inside) : relief[0];
  out[1] = is_missing(markers[0]) ? (vreal)0 : markers[0];
}

INLINE void missing_as_zero(Place place, const vreal* in, vreal* out) {
  out[0] = is_missing(in[0]) ? (vreal)0 : in[0];
}

INLINE void zero_as_missing(Place place, const vreal* in, vreal* out) {
  out[0] = in[0] == 0 ? NODATA : in[0];
}

// Lets a node declare the type of samples that were stored in a wider one.
INLINE void copy_sample(Place place, const vreal* in, vreal* out) {
  out[0] = in[0];
}
