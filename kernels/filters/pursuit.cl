// Orthogonal matching pursuit of square patches. An atom is the product of two of `waves` unit
// vectors, one down and one across, so a patch is compared with all atoms an axis at a time.

typedef struct {
  Kit kit;
  int patch;
  int waves;
  __constant real* basis;  // The waves, one after another.
  __constant real* gram;   // The inner product of each wave with each.
  // The remaining members are the offsets of arrays in scratch.
  int residual;  // The patch's residual, row by row.
  int row;       // One row of work.
  int atoms;     // The chosen atoms.
  int solution;  // A coefficient for each chosen atom.
  int factor;    // The Cholesky factor of their inner products, as rows that end at the diagonal.
} Pursuit;

#define entry_of(pursuit, part, index) scratch_at((pursuit).kit, (pursuit).part + (index))
#define factor_at(pursuit, down, across) \
  entry_of(pursuit, factor, (down) * ((down) + 1) / 2 + (across))

// Sets the residual to the patch minus its mean. A missing sample counts as the mean.
INLINE void load_patch(Pursuit pursuit, Window in, int left, int top, int band) {
  real sum = 0;
  int count = 0;
  for (int index = 0; index < pursuit.patch * pursuit.patch; index++) {
    const real sample =
        *sample_at(in, left + index % pursuit.patch, top + index / pursuit.patch, band);
    sum += is_missing(sample) ? 0 : sample;
    count += !is_missing(sample);
  }
  const real mean = sum / count;
  for (int index = 0; index < pursuit.patch * pursuit.patch; index++) {
    const real sample =
        *sample_at(in, left + index % pursuit.patch, top + index / pursuit.patch, band);
    entry_of(pursuit, residual, index) = is_missing(sample) ? 0 : sample - mean;
  }
}

INLINE float residual_energy(Pursuit pursuit) {
  float sum = 0;
  for (int index = 0; index < pursuit.patch * pursuit.patch; index++) {
    sum += entry_of(pursuit, residual, index) * entry_of(pursuit, residual, index);
  }
  return sum;
}

typedef struct {
  int atom;
  float product;  // The atom's inner product with the residual.
} Match;

INLINE Match best_match(Pursuit pursuit) {
  const int patch = pursuit.patch;
  Match best = {0, 0};
  for (int down = 0; down < pursuit.waves; down++) {
    for (int x = 0; x < patch; x++) {
      float sum = 0;
      for (int y = 0; y < patch; y++) {
        sum += (float)pursuit.basis[down * patch + y] * entry_of(pursuit, residual, y * patch + x);
      }
      entry_of(pursuit, row, x) = sum;
    }
    for (int across = 0; across < pursuit.waves; across++) {
      float product = 0;
      for (int x = 0; x < patch; x++) {
        product += (float)pursuit.basis[across * patch + x] * entry_of(pursuit, row, x);
      }
      if (product * product > best.product * best.product) {
        best.atom = down * pursuit.waves + across;
        best.product = product;
      }
    }
  }
  return best;
}

INLINE float product_of_atoms(Pursuit pursuit, int one, int other) {
  const int waves = pursuit.waves;
  return (float)(pursuit.gram[one / waves * waves + other / waves] *
                 pursuit.gram[one % waves * waves + other % waves]);
}

// Adds a row to the factor, except for its diagonal entry. Returns the square of that entry, which
// is the squared distance of the atom from the span of the `count` atoms before it.
INLINE float extend_factor(Pursuit pursuit, int count, int atom) {
  float distance = 1;
  for (int index = 0; index < count; index++) {
    float value = product_of_atoms(pursuit, atom, (int)entry_of(pursuit, atoms, index));
    for (int earlier = 0; earlier < index; earlier++) {
      value -= factor_at(pursuit, index, earlier) * factor_at(pursuit, count, earlier);
    }
    value /= factor_at(pursuit, index, index);
    factor_at(pursuit, count, index) = value;
    distance -= value * value;
  }
  return distance;
}

INLINE void subtract_atom(Pursuit pursuit, int atom, float amount) {
  __constant real* down = pursuit.basis + atom / pursuit.waves * pursuit.patch;
  __constant real* across = pursuit.basis + atom % pursuit.waves * pursuit.patch;
  for (int y = 0; y < pursuit.patch; y++) {
    for (int x = 0; x < pursuit.patch; x++) {
      entry_of(pursuit, residual, y * pursuit.patch + x) -=
          amount * (float)down[y] * (float)across[x];
    }
  }
}

// The residual is orthogonal to all atoms before the `newest`. This makes it so to that one too.
INLINE void project_out(Pursuit pursuit, int newest, float product) {
  for (int index = newest; index >= 0; index--) {
    float amount = index == newest ? product / factor_at(pursuit, newest, newest) : 0;
    for (int later = index + 1; later <= newest; later++) {
      amount -= factor_at(pursuit, later, index) * entry_of(pursuit, solution, later);
    }
    amount /= factor_at(pursuit, index, index);
    entry_of(pursuit, solution, index) = amount;
    subtract_atom(pursuit, (int)entry_of(pursuit, atoms, index), amount);
  }
}

INLINE void pursue(Pursuit pursuit, int most_atoms, float allowed_energy) {
  // An atom that is nearer than this to the others' span would only magnify rounding.
  const float least_distance = 1e-5f;
  for (int count = 0; count < most_atoms && residual_energy(pursuit) > allowed_energy; count++) {
    const Match match = best_match(pursuit);
    const float distance = extend_factor(pursuit, count, match.atom);
    if (!(distance > least_distance)) {
      break;
    }
    entry_of(pursuit, atoms, count) = match.atom;
    factor_at(pursuit, count, count) = sqrt(distance);
    project_out(pursuit, count, match.product);
  }
}

// A pixel of the result is a patch, and its bands are the residual's samples, for each band in
// turn.
INLINE void pursue_patch(Place place, Window in, int bands, int alpha_band, int patch, int stride,
                         int margin, int waves, __constant real* basis, __constant real* gram,
                         int most_atoms, real allowed_energy, Kit kit) {
  const int area = patch * patch;
  const Pursuit pursuit = {kit,
                           patch,
                           waves,
                           basis,
                           gram,
                           0,
                           area,
                           area + patch,
                           area + patch + most_atoms,
                           area + patch + 2 * most_atoms};
  for (int band = 0; band < bands; band++) {
    load_patch(pursuit, in, place.x * stride - margin, place.y * stride - margin, band);
    pursue(pursuit, band == alpha_band ? 0 : most_atoms, (float)allowed_energy);
    for (int index = 0; index < area; index++) {
      *sample_at(kit.out, place.x, place.y, band * area + index) =
          entry_of(pursuit, residual, index);
    }
  }
}
