// Sends photons straight down into a half-space of the pixel's tissue, and gives the share that
// is scattered back out. The half-space is the same in all directions, so a photon needs only its
// depth and the cosine of its angle from straight down.

typedef struct {
  float absorption;
  float scattering;
  float anisotropy;
  float index;
} Tissue;

// Above 0 and up to 1. A linear congruential generator, whose top bits are sound.
float next_random(ulong* state) {
  *state = *state * 6364136223846793005ul + 1442695040888963407ul;
  return (float)((uint)(*state >> 40) + 1) * 0x1p-24f;
}

// From the pixel's place alone, so the result does not depend on the chunks.
ulong seed_at(int x, int y) {
  ulong seed = (ulong)y << 32 | (uint)x;
  for (int round = 0; round < 3; round++) {
    seed = (seed ^ seed >> 29) * 6364136223846793005ul + 1;
  }
  return seed;
}

// The cosine of a deflection, by Henyey and Greenstein's phase function.
float deflection(float anisotropy, float random) {
  if (fabs(anisotropy) < 0.001f) {
    return 2 * random - 1;
  }
  const float squared = anisotropy * anisotropy;
  const float ratio = (1 - squared) / (1 - anisotropy + 2 * anisotropy * random);
  return clamp((1 + squared - ratio * ratio) / (2 * anisotropy), -1.0f, 1.0f);
}

// Fresnel's reflectance for light that meets the surface from inside.
float reflectance(float index, float cosine) {
  const float outside_squared = 1 - index * index * (1 - cosine * cosine);
  if (outside_squared <= 0) {
    return 1;
  }
  const float outside = sqrt(outside_squared);
  const float across = (index * cosine - outside) / (index * cosine + outside);
  const float along = (cosine - index * outside) / (cosine + index * outside);
  return (across * across + along * along) / 2;
}

bool comes_back(Tissue tissue, ulong* state) {
  const float albedo = tissue.scattering / (tissue.absorption + tissue.scattering);
  const int most_steps = 100000;  // So that a tissue with no absorption ends too.
  float depth = 0;                // In mean free paths.
  float cosine = 1;
  for (int step = 0; step < most_steps; step++) {
    depth -= cosine * log(next_random(state));
    if (depth < 0) {
      if (next_random(state) > reflectance(tissue.index, -cosine)) {
        return true;
      }
      depth = -depth;
      cosine = -cosine;
    }
    if (next_random(state) > albedo) {
      break;
    }
    const float turn = deflection(tissue.anisotropy, next_random(state));
    const float sines = sqrt(fmax((1 - cosine * cosine) * (1 - turn * turn), 0.0f));
    cosine = cosine * turn + sines * cos(M_PI_F * next_random(state));
  }
  return false;
}

void pixel(Pixel p) {
  const float row = get(p, 0, 0, 0);
  if (!(row >= 0 && row < p.tissues_length / 4)) {
    put(p, 0, NODATA);
    return;
  }
  const int at = 4 * (int)row;
  const Tissue tissue = {p.tissues[at], p.tissues[at + 1], p.tissues[at + 2], p.tissues[at + 3]};
  ulong state = seed_at(p.x, p.y);
  int returned = 0;
  for (int photon = 0; photon < p.photons; photon++) {
    returned += comes_back(tissue, &state);
  }
  // What the surface mirrors never enters, and is not diffuse.
  put(p, 0, (1 - reflectance(tissue.index, 1)) * returned / p.photons);
}
