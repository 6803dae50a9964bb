// For kernels that are launched in slices. A chunk is cut into patches, each the size of a
// work-group, and has a turn for each. A slice is a run of turns, which its work-groups share out.
// Turns step through the patches by a stride that scatters them, so that even a short slice samples
// the whole chunk, and its time foretells that of the next.
//
// `turns` is the slice's first turn, its end, the chunk's count of them, and the stride.

#define FOR_OWN_TURNS(turns)                                            \
  for (int turn = (turns).s0 + (int)get_group_id(0); turn < (turns).s1; \
       turn += (int)get_num_groups(0))

// What own_cell() would be, if the patches were the work-groups of one launch.
INLINE int2 cell_of_turn(int turn, int4 turns, int patch_columns) {
  const int patch = (int)((ulong)turn * (ulong)turns.s3 % (ulong)turns.s2);
  return (int2)(patch % patch_columns * (int)get_local_size(0) + (int)get_local_id(0),
                patch / patch_columns * (int)get_local_size(1) + (int)get_local_id(1));
}
