// Reading several planes of a stack at once: see graph::PlaneWindow. A call takes two windows. The
// first has the interleaved samples of some planes, one after the other. The second is a row of
// numbers: the count of taps, the result's position along the axis, the plane at its centre, and
// then each tap's plane and weight. A plane is an index into the first window, or -1 for zeros.
#include "typed_windows.cl"

INLINE int tap_count(Window taps) {
  return (int)taps.samples[0];
}

INLINE int own_position(Window taps) {
  return (int)taps.samples[1];
}

INLINE int centre_plane(Window taps) {
  return (int)taps.samples[2];
}

INLINE int plane_of_tap(Window taps, int tap) {
  return (int)taps.samples[3 + 2 * tap];
}

INLINE real weight_of_tap(Window taps, int tap) {
  return taps.samples[4 + 2 * tap];
}

INLINE sample_distance index_in_plane(TypedWindow in, int plane, int x, int y, int band) {
  return plane * (sample_distance)in.pixels * in.pixel_step + sample_index(in, x, y, band);
}

INLINE vreal read_band(TypedWindow in, int plane, int x, int y, int band) {
  if (plane < 0) {
    return 0;
  }
  const sample_distance index = index_in_plane(in, plane, x, y, band);
  if (in.pixel_step == 1) {
    return read_lanes(in, index);
  }
  RealLanes samples;
#pragma unroll
  for (int lane = 0; lane < LANES; lane++) {
    samples.lane[lane] = read_sample(in, index + lane * in.pixel_step);
  }
  return samples.all;
}

// Reads one of the groups of FOR_GROUPS_OF_BANDS.
INLINE void read_group(TypedWindow in, int plane, Place place, int first, vreal* out) {
  if (in.pixel_step > FEW_BANDS) {
    out[0] = read_band(in, plane, place.x, place.y, first);
    return;
  }
  const sample_distance index = index_in_plane(in, plane, place.x, place.y, 0);
  FOR_BANDS(in.pixel_step) {
    out[band] = 0;
    if (plane >= 0) {
      out[band] = read_lanes(in, index + band * LANES);
    }
  }
  sort_into_bands(in, out);
}

// The plane at the centre, moved by `margin` to the left and up.
INLINE void centre_of_planes(Place place, TypedWindow in, Window taps, int bands, int margin,
                             vreal* out) {
  FOR_GROUPS_OF_BANDS(bands, bands_in_group(bands)) {
    read_group(in, centre_plane(taps), place_at(place.x + margin, place.y + margin), first,
               out + first);
  }
}
