// Upsamples the components of each piece, converts YCbCr to RGB, and puts the pixels in the tile
// cache. A work-item has one column of ITEM_ROWS rows.

// A component's samples, and how they are upsampled.
typedef struct {
  __global const uchar* samples;  // The first sample of row `first_y`.
  int first_y;
  int pitch;
  int2 last;    // The last sample that lies inside the image.
  int2 shifts;  // The pixels for each sample, as powers of two.
  bool is_interpolated;
} Channel;

INLINE Channel channel_of(__global const Stream* stream, __global const Scan* scan, int component,
                          __global const uchar* scratch) {
  __global const Component* own = scan->components + component;
  const int2 shifts = (int2)(floor_log2(scan->components[0].across) - floor_log2(own->across),
                             floor_log2(scan->components[0].down) - floor_log2(own->down));
  const int2 last = (int2)(scan->width - 1, scan->height - 1) >> shifts;
  const int first_y = stream->first_row >> shifts.y;
  // libjpeg interpolates only what it doubles, and repeats the samples of very narrow images.
  const Channel channel = {scratch + sample_at(stream, scan, component, (int2)(0, first_y)),
                           first_y,
                           plane_of(stream, scan, component).pitch,
                           last,
                           shifts,
                           max(shifts.x, shifts.y) == 1 && (shifts.x == 0 || last.x >= 2)};
  return channel;
}

INLINE int sample_of(const Channel* channel, int x, int y) {
  return channel->samples[(y - channel->first_y) * channel->pitch + x];
}

// Weighs the nearest sample 3 to 1 against the next nearest. The rounding alternates, so that it
// has no bias.
INLINE int upsampled(const Channel* channel, int2 pixel) {
  const int2 near = pixel >> channel->shifts;
  if (!channel->is_interpolated) {
    return sample_of(channel, near.x, near.y);
  }
  const int2 is_second = pixel & channel->shifts;
  const int2 far = clamp(near + 2 * is_second - channel->shifts, (int2)(0), channel->last);
  const int sum = 9 * sample_of(channel, near.x, near.y) + 3 * sample_of(channel, near.x, far.y) +
                  3 * sample_of(channel, far.x, near.y) + sample_of(channel, far.x, far.y);
  const bool is_doubled_twice = channel->shifts.x == channel->shifts.y;
  return (sum + (is_doubled_twice ? 8 - is_second.x : 4 + 4 * (is_second.x + is_second.y))) / 16;
}

INLINE int4 rgb_of(int4 ycbcr) {
  const int blue = ycbcr.y - 128;
  const int red = ycbcr.z - 128;
  const int4 scaled = (int4)(91881 * red, -22554 * blue - 46802 * red, 116130 * blue, 0);
  return clamp(ycbcr.x + ((scaled + 32768) >> 16), (int4)(0), (int4)(255));
}

__kernel void jpeg_pixels(__global const Stream* streams, __global const Piece* pieces,
                          __global const uchar* restrict scratch, __global uchar* restrict cache,
                          int width, int pixel_bytes, __global const Scan* scans) {
  const Piece piece = pieces[get_global_id(1)];
  __global const Stream* stream = streams + piece.stream;
  __global const Scan* scan = scans + piece.stream;
  const int x = get_global_id(0) % width;
  const int first_y = get_global_id(0) / width * ITEM_ROWS;
  const int end_y = min(first_y + ITEM_ROWS, (int)piece.rows);
  const int components = scan->component_count;
  const bool is_ycbcr = scan->is_ycbcr;

  Channel channels[MOST_COMPONENTS];
#pragma unroll
  for (int component = 0; component < MOST_COMPONENTS; component++) {
    channels[component] = channel_of(stream, scan, min(component, components - 1), scratch);
  }
  for (int y = first_y; y < end_y; y++) {
    int values[MOST_COMPONENTS];
#pragma unroll
    for (int component = 0; component < MOST_COMPONENTS; component++) {
      values[component] = component < components
                              ? upsampled(channels + component, (int2)(x, piece.first_row + y))
                              : 0;
    }
    if (is_ycbcr) {
      vstore4(rgb_of(vload4(0, values)), 0, values);
    }
#pragma unroll
    for (int component = 0; component < MOST_COMPONENTS; component++) {
      if (component < components) {
        cache[piece.cache_offset + (y * width + x) * pixel_bytes + component] = values[component];
      }
    }
  }
}
