#include "colour_rules.cl"

enum { BLEND_OVER, BLEND_MULTIPLY, BLEND_SCREEN, BLEND_OVERLAY };

INLINE vreal blend_colours(vreal below, vreal above, int mode) {
  if (mode == BLEND_OVER) {
    return above;
  }
  if (mode == BLEND_MULTIPLY) {
    return below * above;
  }
  if (mode == BLEND_SCREEN) {
    return below + above - below * above;
  }
  return 2 * below <= 1 ? 2 * below * above : 1 - 2 * (1 - below) * (1 - above);
}

// Returns one band's colour as a fraction of white. An image with one band beside alpha gives that
// for every index.
INLINE vreal layer_colour(const vreal* in, int bands, int alpha_band, int associated, real white,
                          int index) {
  const int has_one = bands == (alpha_band < 0 ? 1 : 2);
  const Tone tone = tone_of(in, alpha_band, associated, white);
  return to_fraction(tone, in[plain_band(has_one ? 0 : index, alpha_band)]);
}

// The result has `colours` bands, then alpha if the image below has it. The first `ink_bands` count
// ink, and are blended as light. With `clears_missing`, a pixel with any nodata becomes clear.
INLINE void blend_layers(Place place, const vreal* below, const vreal* above, int bands,
                         int alpha_band, int associated, real white, int above_bands,
                         int above_alpha_band, int above_associated, real above_white, int colours,
                         int ink_bands, int mode, real opacity, int clears_missing, int is_mask,
                         int above_is_mask, vreal* out) {
  const vreal below_alpha = opacity_of(below, alpha_band, is_mask, white);
  const vreal above_alpha =
      opacity * opacity_of(above, above_alpha_band, above_is_mask, above_white);
  const vreal alpha = alpha_band < 0 ? (vreal)1 : above_alpha + below_alpha * (1 - above_alpha);
  const vreal divisor = associated ? (vreal)1 : (alpha == 0 ? (vreal)1 : alpha);
  vmask lacks_any = is_missing(alpha);
  FOR_BANDS(colours) {
    const vreal back = layer_colour(below, bands, alpha_band, associated, white, band);
    const vreal front =
        layer_colour(above, above_bands, above_alpha_band, above_associated, above_white, band);
    const vreal mixed = band < ink_bands ? 1 - blend_colours(1 - back, 1 - front, mode)
                                         : blend_colours(back, front, mode);
    const vreal laid = (1 - below_alpha) * front + below_alpha * mixed;
    out[band] = (above_alpha * laid + (1 - above_alpha) * below_alpha * back) * white / divisor;
    lacks_any = lacks_any || is_missing(out[band]);
  }
  if (alpha_band >= 0) {
    out[colours] = alpha * white;
    if (is_mask) {
      // The mask's band may hold data, which stays where it is valid.
      out[colours] = below_alpha == 0 ? out[colours] : below[alpha_band];
    }
  }
  if (clears_missing) {
    FOR_BANDS(colours + 1) {
      out[band] = lacks_any ? (vreal)0 : out[band];
    }
  }
}
