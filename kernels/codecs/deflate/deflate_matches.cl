// Finds matches for a sample of a block, much as the host's fastest level would. They serve only
// to estimate sizes.

#define SAMPLE_BYTES 1024
#define WINDOW_BYTES 32768
#define SHORTEST_MATCH 4
#define SLOT_BITS 11
#define FILTER_WORDS 512
// Positions are looked up in batches of this size, so the table holds no match within a batch.
#define STEP_BYTES 16

enum Parse { WITH_RUNS, WITH_MATCHES, PARSES };

// Positions count from the sample's first byte, and are negative in the history before it.
typedef struct {
  __global const uchar* start;
  int bytes;
  int history_bytes;
} Sample;

// The table is far smaller than the window, so a filter keeps out what the sample cannot match.
typedef struct {
  uint filter[FILTER_WORDS];
  int latest[1 << SLOT_BITS];  // The place that last had a hash, or INT_MIN.
  ushort own_distances[SAMPLE_BYTES];
} Search;

// The best match at each position. A length is stored minus three, and 0 means a literal.
typedef struct {
  uchar spare_lengths[PARSES][SAMPLE_BYTES];
  uchar distance_symbols[SAMPLE_BYTES];
} Matches;

// Steps of the golden ratio keep the samples of a tile from falling in the same columns.
INLINE Sample sample_of(__global const uchar* tile, Block block) {
  const int bytes = min(SAMPLE_BYTES, block.bytes);
  const uint fraction = (block.start / BLOCK_BYTES + 1) * 40503u % 65536;
  const int start = block.start + fraction * (block.bytes - bytes) / 65536 / 4 * 4;
  const Sample sample = {tile + start, bytes, min(start, WINDOW_BYTES - SAMPLE_BYTES)};
  return sample;
}

INLINE uint hash_of(uint four_bytes) {
  const uint product = four_bytes * 0x9e3779b1u;
  return (product ^ product >> 15) * 0x85ebca6bu;
}

INLINE uint hash_at(Sample sample, int place) {
  return hash_of(as_uint(vload4(0, sample.start + place)));
}

INLINE __local int* slot_of(__local Search* search, uint hash) {
  return search->latest + (hash >> (32 - SLOT_BITS));
}

INLINE __local uint* filter_word(__local Search* search, uint hash) {
  return search->filter + (hash >> 12) % FILTER_WORDS;
}

INLINE uint filter_bits(uint hash) {
  return 1u << (hash >> 2) % 32 | 1u << (hash >> 7) % 32;
}

INLINE void remember(__local Search* search, uint hash, int place) {
  __local int* slot = slot_of(search, hash);
  if (get_local_size(0) == 1) {
    *slot = place;
  } else {
    atomic_max(slot, place);
  }
}

INLINE void start_search(__local Search* search, Sample sample) {
  FOR_EACH(index, FILTER_WORDS) {
    search->filter[index] = 0;
  }
  FOR_EACH(slot, 1 << SLOT_BITS) {
    search->latest[slot] = INT_MIN;
  }
  local_barrier();
  FOR_EACH(place, sample.bytes - SHORTEST_MATCH + 1) {
    const uint hash = hash_at(sample, place);
    atomic_or(filter_word(search, hash), filter_bits(hash));
  }
  local_barrier();
}

INLINE void remember_history(__local Search* search, Sample sample) {
  FOR_EACH(index, sample.history_bytes / 4) {
    const int first = 4 * index - sample.history_bytes;
    const ulong eight_bytes = as_ulong(vload2(0, (__global const uint*)(sample.start + first)));
#pragma unroll
    for (int byte = 0; byte < 4; byte++) {
      const uint hash = hash_of((uint)(eight_bytes >> 8 * byte));
      if ((~*filter_word(search, hash) & filter_bits(hash)) == 0) {
        remember(search, hash, first + byte);
      }
    }
  }
  local_barrier();
}

// Returns the distance to the latest position that had the same hash, or else 0.
INLINE int distance_back(__local Search* search, Sample sample, int place) {
  if (place + SHORTEST_MATCH > sample.bytes) {
    return 0;
  }
  const int latest = *slot_of(search, hash_at(sample, place));
  return latest == INT_MIN ? 0 : place - latest;
}

INLINE void search_sample_itself(__local Search* search, Sample sample) {
  for (int first = 0; first < SAMPLE_BYTES; first += STEP_BYTES) {
    FOR_EACH(index, STEP_BYTES) {
      search->own_distances[first + index] = distance_back(search, sample, first + index);
    }
    local_barrier();
    FOR_EACH(index, min(STEP_BYTES, sample.bytes - SHORTEST_MATCH + 1 - first)) {
      remember(search, hash_at(sample, first + index), first + index);
    }
    local_barrier();
  }
}

// Returns the least distance, up to STEP_BYTES, at which the next four bytes came before, or else
// 0.
INLINE int close_distance(Sample sample, int place) {
  if (place + SHORTEST_MATCH > sample.bytes || place - STEP_BYTES < -sample.history_bytes) {
    return 0;
  }
  __global const uchar* here = sample.start + place;
  char16 is_same = -1;
  for (int byte = 0; byte < SHORTEST_MATCH; byte++) {
    is_same &= vload16(0, here + byte - STEP_BYTES) == here[byte];
  }
  const ulong2 halves = as_ulong2(is_same);
  if (halves.hi != 0) {
    return 1 + clz(halves.hi) / 8;
  }
  return halves.lo != 0 ? 9 + clz(halves.lo) / 8 : 0;
}

INLINE int match_length(Sample sample, int place, int distance) {
  if (distance == 0 || place - distance < -sample.history_bytes) {
    return 0;
  }
  __global const uchar* here = sample.start + place;
  const int most = min(LONGEST_MATCH, sample.bytes - place);
  int length = 0;
  while (length + 8 <= most &&
         as_ulong(vload8(0, here + length)) == as_ulong(vload8(0, here + length - distance))) {
    length += 8;
  }
  while (length < most && here[length] == here[length - distance]) {
    length++;
  }
  return length;
}

INLINE int spare_length(int length, int shortest) {
  return length >= shortest ? length - 3 : 0;
}

INLINE int distance_symbol(int distance) {
  const int extra_bits = floor_log2((distance - 1) | 2) - 1;
  return 2 * extra_bits + ((distance - 1) >> extra_bits);
}

// Keeps a match that is no shorter than the best so far. So offer the nearer ones later.
INLINE void offer(__local Matches* matches, int place, int length, int distance) {
  const int spare = spare_length(length, SHORTEST_MATCH);
  if (spare > 0 && spare >= matches->spare_lengths[WITH_MATCHES][place]) {
    matches->spare_lengths[WITH_MATCHES][place] = spare;
    matches->distance_symbols[place] = distance_symbol(distance);
  }
}

// Every work-item must call it.
INLINE void find_matches(__local Search* search, Sample sample, __local Matches* matches) {
  start_search(search, sample);
  remember_history(search, sample);
  FOR_EACH(place, sample.bytes) {
    const int distance = distance_back(search, sample, place);
    matches->spare_lengths[WITH_MATCHES][place] = 0;
    offer(matches, place, match_length(sample, place, distance), distance);
  }
  local_barrier();
  search_sample_itself(search, sample);
  FOR_EACH(place, sample.bytes) {
    const int close = close_distance(sample, place);
    const int distance = close > 0 ? close : search->own_distances[place];
    offer(matches, place, match_length(sample, place, distance), distance);
    const int run = match_length(sample, place, 1);
    offer(matches, place, run, 1);
    matches->spare_lengths[WITH_RUNS][place] = spare_length(run, SHORTEST_RUN);
  }
  local_barrier();
}
