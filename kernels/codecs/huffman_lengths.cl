// Chooses the lengths of a length-limited Huffman code. Every work-item must call choose_lengths.
// The program defines SYMBOLS and LONGEST_CODE, which are the most that any of its codes has.

// Leaves are the symbols in use, by rank from the rarest. Nodes are numbered as they are made.
typedef struct {
  uint leaves;
  uint leaves_of_length[LONGEST_CODE + 1];
  uint leaf_weights[SYMBOLS + 2];
  uint node_weights[SYMBOLS + 2];
  ushort leaf_symbols[SYMBOLS];
  ushort leaf_parents[SYMBOLS];
  ushort node_parents[SYMBOLS];
} Tree;

INLINE void clear_tree(__local Tree* tree) {
  FOR_EACH(index, SYMBOLS + 2) {
    tree->leaf_weights[index] = UINT_MAX;
    tree->node_weights[index] = UINT_MAX;
  }
  FOR_EACH(length, LONGEST_CODE + 1) {
    tree->leaves_of_length[length] = 0;
  }
  if (is_first_item()) {
    tree->leaves = 0;
  }
}

// Orders symbols by count and then by value. Those with no count wrap around, and come last.
INLINE uint sort_key(__local const uint* counts, int symbol) {
  return (counts[symbol] - 1) << 9 | symbol;
}

INLINE void sort_leaves(__local Tree* tree, __local const uint* counts, int symbols) {
  FOR_EACH(symbol, symbols) {
    if (counts[symbol] > 0) {
      const uint key = sort_key(counts, symbol);
      int rank = 0;
      for (int other = 0; other < symbols; other++) {
        rank += sort_key(counts, other) < key;
      }
      tree->leaf_weights[rank] = counts[symbol];
      tree->leaf_symbols[rank] = symbol;
      add_to(&tree->leaves, 1);
    }
  }
}

// Nodes are made in order of weight, so the lightest two of all are at the fronts of two queues.
// This is the one long serial step: it reads all four candidates at once, to wait for memory once.
INLINE void join_leaves(__local Tree* tree) {
  const int nodes = tree->leaves - 1;
  int leaf = 0;
  int node = 0;
  for (int parent = 0; parent < nodes; parent++) {
    const uint2 leaves = (uint2)(tree->leaf_weights[leaf], tree->leaf_weights[leaf + 1]);
    const uint2 joined = (uint2)(tree->node_weights[node], tree->node_weights[node + 1]);
    if (leaves.y <= joined.x) {
      tree->node_weights[parent] = leaves.x + leaves.y;
      tree->leaf_parents[leaf++] = parent;
      tree->leaf_parents[leaf++] = parent;
    } else if (joined.y < leaves.x) {
      tree->node_weights[parent] = joined.x + joined.y;
      tree->node_parents[node++] = parent;
      tree->node_parents[node++] = parent;
    } else {
      tree->node_weights[parent] = leaves.x + joined.x;
      tree->leaf_parents[leaf++] = parent;
      tree->node_parents[node++] = parent;
    }
  }
}

INLINE void count_depths(__local Tree* tree, int limit) {
  const int root = tree->leaves - 2;
  FOR_EACH(leaf, (int)tree->leaves) {
    int depth = 1;
    for (int node = tree->leaf_parents[leaf]; node != root; node = tree->node_parents[node]) {
      depth++;
    }
    add_to(tree->leaves_of_length + min(depth, limit), 1);
  }
}

// Repairs a code that is overfull because deep leaves were cut to the limit. Each round makes one
// of them the sibling of the deepest leaf that can still move down.
INLINE void make_room(__local uint* leaves_of_length, int limit) {
  int excess = -(1 << limit);
  for (int length = 1; length <= limit; length++) {
    excess += leaves_of_length[length] << (limit - length);
  }
  for (; excess > 0; excess--) {
    int length = limit - 1;
    while (leaves_of_length[length] == 0) {
      length--;
    }
    leaves_of_length[length]--;
    leaves_of_length[length + 1] += 2;
    leaves_of_length[limit]--;
  }
}

INLINE int length_of_leaf(__local const Tree* tree, int leaf, int limit) {
  int length = limit;
  for (int longer = tree->leaves_of_length[limit]; longer <= leaf;) {
    length--;
    longer += tree->leaves_of_length[length];
  }
  return length;
}

// Gives each symbol its code length, and returns this work-item's part of the bits that all the
// counted symbols then take. At least two must have a count, unless `symbols` is 0.
INLINE uint choose_lengths(__local Tree* tree, __local const uint* counts, int symbols, int limit,
                           __local uchar* lengths) {
  clear_tree(tree);
  FOR_EACH(symbol, symbols) {
    lengths[symbol] = 0;
  }
  local_barrier();
  sort_leaves(tree, counts, symbols);
  local_barrier();
  if (is_first_item()) {
    join_leaves(tree);
  }
  local_barrier();
  count_depths(tree, limit);
  local_barrier();
  if (is_first_item()) {
    make_room(tree->leaves_of_length, limit);
  }
  local_barrier();
  uint bits = 0;
  FOR_EACH(leaf, (int)tree->leaves) {
    const int length = length_of_leaf(tree, leaf, limit);
    lengths[tree->leaf_symbols[leaf]] = length;
    bits += length * tree->leaf_weights[leaf];
  }
  local_barrier();
  return bits;
}
