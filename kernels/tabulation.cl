// Tables of what a chain of calls makes of each 8-bit sample: see plan/codegen/tabulation.hpp.

typedef union {
  vreal vectors[UCHAR_VALUES / LANES];
  real entries[UCHAR_VALUES];
} BandTable;

// Gives every band the values from `first` up.
INLINE void list_values(int first, int bands, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = CONVERT(REAL, first + lane_numbers());
  }
}

INLINE void store_entries(BandTable* tables, int first, int bands, const vreal* results) {
  FOR_BANDS(bands) {
    tables[band].vectors[first / LANES] = results[band];
  }
}

INLINE void look_up_bands(const BandTable* tables, const vreal* in, int bands, vreal* out) {
  FOR_BANDS(bands) {
    // The mask is for idle lanes, which may hold anything.
    const IntLanes places = {CONVERT(int, in[band]) & (UCHAR_VALUES - 1)};
    RealLanes found;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
      found.lane[lane] = tables[band].entries[places.lane[lane]];
    }
    out[band] = found.all;
  }
}
