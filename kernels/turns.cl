// Support for kernels that are launched in slices. A chunk is cut into patches, each the size of a
// work-group, and a turn is the computing of one patch. A slice is a range of turns, which its
// work-groups share. Consecutive turns visit patches that are a large stride apart, so that even a
// short slice samples the whole chunk, and its time predicts that of the next.
//
// `turns` holds the slice's first turn, its end, the chunk's number of turns, and the stride.

#define FOR_OWN_TURNS(turns)                                            \
  for (int turn = (turns).s0 + (int)get_group_id(0); turn < (turns).s1; \
       turn += (int)get_num_groups(0))

// What own_cell() would be, if the patches were the work-groups of one launch.
INLINE int2 cell_of_turn(int turn, int4 turns, int patch_columns) {
  const int patch = (int)((ulong)turn * (ulong)turns.s3 % (ulong)turns.s2);
  return (int2)(patch % patch_columns * (int)get_local_size(0) + (int)get_local_id(0),
                patch / patch_columns * (int)get_local_size(1) + (int)get_local_id(1));
}
