// A routine that takes the commonest of the samples that a result covers. It sorts them, so that
// its work stays near their number however many values they have. Scratch holds floats, which
// would round 32-bit ids, so what is sorted is each sample's number in its block.

// The first sample whose centre lies in a result, or the nearest if the axis does not shrink.
INLINE int first_covered(int index, int from_px, int to_px) {
  return (int)((2 * (long)index * from_px + min(from_px, to_px)) / (2 * (long)to_px));
}

INLINE int count_covered(int index, int from_px, int to_px) {
  return to_px < from_px
             ? first_covered(index + 1, from_px, to_px) - first_covered(index, from_px, to_px)
             : 1;
}

typedef struct {
  __global const real* corner;
  int pitch;
  int width;
} Block;

INLINE real block_sample(Block block, int number) {
  return block.corner[number / block.width * block.pitch + number % block.width];
}

INLINE real heap_sample(Block block, Kit kit, int entry) {
  return block_sample(block, (int)scratch_at(kit, entry));
}

// Restores a heap of `count` entries, with the greatest sample first, from `entry` downwards.
INLINE void sift_down(Block block, Kit kit, int entry, int count) {
  const float number = scratch_at(kit, entry);
  const real value = block_sample(block, (int)number);
  for (int child = 2 * entry + 1; child < count; child = 2 * entry + 1) {
    if (child + 1 < count && heap_sample(block, kit, child + 1) > heap_sample(block, kit, child)) {
      child++;
    }
    if (heap_sample(block, kit, child) <= value) {
      break;
    }
    scratch_at(kit, entry) = scratch_at(kit, child);
    entry = child;
  }
  scratch_at(kit, entry) = number;
}

// Samples leave the heap in falling order, so of equally common values the smallest comes last.
INLINE real mode_of_block(Block block, int samples, Kit kit) {
  int count = 0;
  for (int number = 0; number < samples; number++) {
    const real value = block_sample(block, number);
    if (!is_missing(value)) {
      scratch_at(kit, count) = number;
      count++;
    }
  }
  for (int entry = count / 2 - 1; entry >= 0; entry--) {
    sift_down(block, kit, entry, count);
  }
  real mode = NAN;
  real previous = NAN;
  int longest_run = 0;
  int run = 0;
  while (count > 0) {
    const real value = heap_sample(block, kit, 0);
    run = value == previous ? run + 1 : 1;
    previous = value;
    if (run >= longest_run) {
      longest_run = run;
      mode = value;
    }
    count--;
    scratch_at(kit, 0) = scratch_at(kit, count);
    sift_down(block, kit, 0, count);
  }
  return mode;
}

INLINE void resample_by_mode(Place place, Window in, int bands, int from_width, int from_height,
                             int to_width, int to_height, Kit kit) {
  const int left = first_covered(place.x, from_width, to_width);
  const int top = first_covered(place.y, from_height, to_height);
  const int width = count_covered(place.x, from_width, to_width);
  const int height = count_covered(place.y, from_height, to_height);
  for (int band = 0; band < bands; band++) {
    const Block block = {sample_at(in, left, top, band), in.pitch, width};
    *sample_at(kit.out, place.x, place.y, band) = mode_of_block(block, width * height, kit);
  }
}
