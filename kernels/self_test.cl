// Arithmetic whose every bit OpenCL defines, for device/self_test.cpp to compare with the host's.
// Each work-item writes RESULTS numbers, and all add to the one that follows those.
kernel void self_test(global uint* numbers, uint rounds) {
  const uint item = get_global_id(0);
  global uint* results = numbers + item * RESULTS;
  local uint shared[ITEMS];

  // Mesa's llvmpipe leaves a loop after 65,535 rounds.
  uint state = results[0];
  for (uint step = 0; step < rounds; ++step) {
    state = (state ^ (state >> 13)) * 1664525u + step;
  }
  results[0] = state;
  results[1] = (uint)(((ulong)state * state) >> 29) + state / (item + 3);

  const float quarter = (float)(state % 2048) * 0.25f - 100.0f;
  results[2] = as_uint(quarter);
  results[3] = convert_uchar_sat_rte(quarter) + (isnan(as_float(state | 0x7fc00000u)) ? 256 : 0);

  const uint place = get_local_id(0);
  shared[place] = state;
  barrier(CLK_LOCAL_MEM_FENCE);
  results[4] = shared[get_local_size(0) - 1 - place];
  atomic_add(numbers + ITEMS * RESULTS, state);
}
