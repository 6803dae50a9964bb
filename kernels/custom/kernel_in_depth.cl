// What a user's kernel gains with `radius_z`. Its input is then the planes around its own, with a
// margin of `radius`, and the stage gives Pixel the member `millrace_planes`.
#include "planes.cl"
// The next file takes away names that the one before needs.
#include "kernel.cl"

typedef struct {
  TypedWindow in;
  Window taps;
  int radius_z;
} PixelPlanes;

INLINE real get_sample_in_depth(PixelContext context, PixelPlanes planes, int dx, int dy, int dz,
                                int band, int line) {
  const int2 offset = offset_in_square(context, dx, dy, line);
  const int deeper = offset_within(dz, planes.radius_z);
  if (deeper != dz) {
    note_fault(context, FAULT_OF_DEPTH, line, max((uint)dz ^ 0x80000000u, 1u));
  }
  band = index_within(context, band, context.input_bands, FAULT_OF_GET_BAND, line);
  const int plane = plane_of_tap(planes.taps, planes.radius_z + deeper);
  return plane < 0
             ? 0
             : read_sample(planes.in,
                           index_in_plane(planes.in, plane, context.x + context.radius + offset.x,
                                          context.y + context.radius + offset.y, band));
}

#undef get
#define get3(p, dx, dy, dz, band) \
  ((Sample)get_sample_in_depth((p).millrace, (p).millrace_planes, dx, dy, dz, band, __LINE__))
#define get(p, dx, dy, band) get3(p, dx, dy, 0, band)
