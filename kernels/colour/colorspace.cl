// Each conversion changes three values in place, and has scikit-image's constants.
#include "colour_rules.cl"
#include "linearize.cl"

// In the order of graph::Space.
enum { SPACE_SRGB, SPACE_LINEAR, SPACE_LAB, SPACE_HSV };

// A literal with no suffix would be a double, which a device need not have.
#if REAL_BITS == 64
#define DECIMAL(digits) digits
#else
#define DECIMAL(digits) digits##f
#endif

#define D65_X DECIMAL(0.95047)
#define D65_Z DECIMAL(1.08883)
#define LAB_SLOPE DECIMAL(7.787)
#define LAB_OFFSET ((real)16 / 116)

INLINE vreal weigh_colour(const vreal* colour, real first, real second, real third) {
  return colour[0] * first + colour[1] * second + colour[2] * third;
}

INLINE vreal linear_to_srgb(vreal light) {
  // 1.055 * root - 0.055, and exactly 1 for white.
  const vreal root = positive_power(greater((vreal)0, light), (real)5 / 12);
  const vreal curved = (root - 1) * DECIMAL(1.055) + 1;
  return light <= DECIMAL(0.0031308) ? light * DECIMAL(12.92) : curved;
}

INLINE vreal lab_root(vreal share) {
  const vreal root = positive_power(greater((vreal)0, share), (real)1 / 3);
  return share <= DECIMAL(0.008856) ? share * LAB_SLOPE + LAB_OFFSET : root;
}

INLINE vreal lab_cube(vreal root) {
  return root <= DECIMAL(0.2068966) ? (root - LAB_OFFSET) / LAB_SLOPE : root * root * root;
}

INLINE void linear_to_lab(vreal* colour) {
  const vreal x = weigh_colour(colour, DECIMAL(0.412453), DECIMAL(0.357580), DECIMAL(0.180423));
  const vreal y = weigh_colour(colour, DECIMAL(0.212671), DECIMAL(0.715160), DECIMAL(0.072169));
  const vreal z = weigh_colour(colour, DECIMAL(0.019334), DECIMAL(0.119193), DECIMAL(0.950227));
  const vreal y_root = lab_root(y);
  colour[0] = 116 * y_root - 16;
  colour[1] = 500 * (lab_root(x * (1 / D65_X)) - y_root);
  colour[2] = 200 * (y_root - lab_root(z * (1 / D65_Z)));
}

// A colour that sRGB lacks is clipped.
INLINE void lab_to_linear(vreal* colour) {
  const vreal y_root = (colour[0] + 16) / 116;
  vreal xyz[3];
  xyz[0] = D65_X * lab_cube(y_root + colour[1] / 500);
  xyz[1] = lab_cube(y_root);
  xyz[2] = D65_Z * lab_cube(greater((vreal)0, y_root - colour[2] / 200));
  colour[0] = weigh_colour(xyz, DECIMAL(3.240481343), -DECIMAL(1.537151516), -DECIMAL(0.498536326));
  colour[1] = weigh_colour(xyz, -DECIMAL(0.969254950), DECIMAL(1.875990001), DECIMAL(0.041555927));
  colour[2] = weigh_colour(xyz, DECIMAL(0.055646639), -DECIMAL(0.204041338), DECIMAL(1.057311070));
  FOR_BANDS(3) {
    colour[band] = lesser((vreal)1, greater((vreal)0, colour[band]));
  }
}

INLINE vmask lacks_a_band(const vreal* colour) {
  return is_missing(colour[0]) || is_missing(colour[1]) || is_missing(colour[2]);
}

INLINE void srgb_to_hsv(vreal* colour) {
  const vreal red = colour[0];
  const vreal green = colour[1];
  const vreal blue = colour[2];
  const vreal most = lacks_a_band(colour) ? NODATA : greater(greater(red, green), blue);
  const vreal spread = most - lesser(lesser(red, green), blue);
  vreal sixths = green - blue;
  sixths = green == most ? 2 * spread + (blue - red) : sixths;
  sixths = blue == most ? 4 * spread + (red - green) : sixths;
  const vreal hue = sixths / (6 * spread);
  const vreal positive_hue = hue < 0 ? hue + 1 : hue;
  colour[0] = spread == 0 ? (vreal)0 : positive_hue;
  colour[1] = spread == 0 || most == 0 ? (vreal)0 : spread / most;
  colour[2] = most;
}

// The hue may lie outside 0 to 1, and wraps around.
INLINE void hsv_to_srgb(vreal* colour) {
  const vreal hue = colour[0];
  const vreal value = colour[2];
  const vreal spread = value * colour[1];
  FOR_BANDS(3) {
    // A band is full within a sixth of a turn of its own hue, and least beyond a third.
    const vreal turns = hue - (real)band / 3;
    const vreal sixths = 6 * fabs(turns - nearest_whole(turns));
    colour[band] = value - spread * lesser((vreal)1, greater((vreal)0, sixths - 1));
  }
}

// Converts to and from Lab by way of linear light, and HSV by way of sRGB.
INLINE void change_space(vreal* colour, int from, int to) {
  if (from == SPACE_LAB) {
    lab_to_linear(colour);
  } else if (from == SPACE_HSV) {
    hsv_to_srgb(colour);
  }
  const int is_linear = from == SPACE_LAB || from == SPACE_LINEAR;
  const int needs_linear = to == SPACE_LAB || to == SPACE_LINEAR;
  if (is_linear != needs_linear) {
    FOR_BANDS(3) {
      colour[band] = is_linear ? linear_to_srgb(colour[band]) : srgb_to_linear(colour[band]);
    }
  }
  if (to == SPACE_LAB) {
    linear_to_lab(colour);
  } else if (to == SPACE_HSV) {
    srgb_to_hsv(colour);
  }
}

// `from_bands` and `to_bands` are each 1 or 3.
INLINE void convert_space(Place place, const vreal* in, int bands, int alpha_band, int associated,
                          real white, int from_bands, int from, int to_bands, int to,
                          real new_white, vreal* out) {
  const Tone tone = tone_of(in, alpha_band, associated, white);
  vreal colour[3];
  FOR_BANDS(3) {
    colour[band] = to_fraction(tone, in[from_bands == 1 ? 0 : band]);
  }
  if (from != to) {
    change_space(colour, from, to);
  }
  if (to_bands < from_bands) {
    colour[0] = weigh_colour(colour, DECIMAL(0.2125), DECIMAL(0.7154), DECIMAL(0.0721));
  }
  FOR_BANDS(to_bands) {
    out[band] = from_fraction(tone, colour[band], new_white);
  }
  carry_other_bands(in, bands, from_bands, to_bands, white, new_white, out);
}
