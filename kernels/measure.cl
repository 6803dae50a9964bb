// Reads and writes every byte once, and does next to nothing else. The buffers may be the same.
kernel void measure(global const uint4* from, global uint4* to) {
  const size_t index = get_global_id(0);
  to[index] = from[index] + 1;
}
