// What the kernels of baseline JPEG (ITU-T T.81) share. In these files a block is JPEG's: 8x8
// samples of one component. An MCU is the blocks of all components that cover one patch of the
// image.
//
// The arithmetic is that of libjpeg's accurate integer method, so that the samples are the same.

#define MOST_COMPONENTS 4
#define MOST_MCU_BLOCKS 10
#define LONGEST_CODE 16
#define SYMBOLS 257  // The encoder adds one that it never writes.

// These three layouts must match those in core/jpeg_scan.hpp.
typedef struct {
  uchar counts[LONGEST_CODE];
  uchar symbols[256];
} HuffmanTable;

typedef struct {
  int across;
  int down;
  ushort quantisers[64];
  HuffmanTable huffman[2];  // For DC, and for AC.
} Component;

typedef struct {
  int width;
  int height;
  int component_count;
  int is_ycbcr;
  int restart_interval;
  Component components[MOST_COMPONENTS];
} Scan;

// The place of each coefficient in its block, in the order in which they are coded.
__constant uchar zigzag[64] = {0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,
                               12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13, 6,  7,  14, 21, 28,
                               35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51,
                               58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};

INLINE int blocks_of(__global const Component* component) {
  return component->across * component->down;
}

// The first component has the most samples, so it spans the MCU.
INLINE int2 mcu_size(__global const Scan* scan) {
  return 8 * (int2)(scan->components[0].across, scan->components[0].down);
}

INLINE int mcus_across(__global const Scan* scan) {
  return divide_up(scan->width, mcu_size(scan).x);
}

// The blocks that the first `components` have in an MCU.
INLINE int blocks_before(__global const Scan* scan, int components) {
  int blocks = 0;
  for (int component = 0; component < components; component++) {
    blocks += blocks_of(scan->components + component);
  }
  return blocks;
}

INLINE int mcu_blocks(__global const Scan* scan) {
  return blocks_before(scan, scan->component_count);
}

INLINE int blocks_in_rows(__global const Scan* scan, int rows) {
  return divide_up(rows, mcu_size(scan).y) * mcus_across(scan) * mcu_blocks(scan);
}

// Returns the component of an MCU's block `phase`.
INLINE int component_at(__global const Scan* scan, int phase) {
  int component = 0;
  while ((phase -= blocks_of(scan->components + component)) >= 0) {
    component++;
  }
  return component;
}

// Returns the corner of a block among the samples of its component.
INLINE int2 corner_of_block(__global const Scan* scan, int mcu, int phase) {
  const int component = component_at(scan, phase);
  const int across = scan->components[component].across;
  const int nth = phase - blocks_before(scan, component);
  return 8 * (int2)(mcu % mcus_across(scan) * across + nth % across,
                    mcu / mcus_across(scan) * scan->components[component].down + nth / across);
}
