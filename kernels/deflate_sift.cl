// Estimates what the host's matches would save. A work-group parses a sample of its block twice,
// once with runs alone and once with greedy matches as well, and prices both by their entropy.

#define SAMPLE_BYTES 1024
#define WINDOW_BYTES 32768
#define SHORTEST_MATCH 4
#define DISTANCE_SYMBOLS 30
#define SLOT_BITS 11
#define FILTER_WORDS 512
// A place finds no match that starts in its own step.
#define STEP_BYTES 64
// The unit of a cost.
#define ONE_BIT 256

enum Parse { WITH_RUNS, WITH_MATCHES, PARSES };

// Places count from the sample's first byte, and are negative in the history before it.
typedef struct {
  __global const uchar* start;
  int bytes;
  int history_bytes;
} Sample;

// The table is far smaller than the window, so a filter keeps out what the sample cannot match.
typedef struct {
  uint filter[FILTER_WORDS];
  int latest[1 << SLOT_BITS];
} Search;

typedef struct {
  uint cost;
  uint tokens;
  uint matches;
  uint counts[SYMBOLS + DISTANCE_SYMBOLS];
  uchar starts_token[SAMPLE_BYTES];
} Tally;

// The best match at each place.
typedef struct {
  ushort distances[SAMPLE_BYTES];
  uchar spare_lengths[PARSES][SAMPLE_BYTES];  // Less three, or 0 for a literal.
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

// Gives each place the distance to the latest one with its hash, or else 0.
INLINE void find_distances(__local Search* search, Sample sample, __local ushort* distances) {
  const int places = sample.bytes - SHORTEST_MATCH + 1;
  for (int first = 0; first < SAMPLE_BYTES; first += STEP_BYTES) {
    FOR_EACH(index, STEP_BYTES) {
      const int place = first + index;
      const int latest = place < places ? *slot_of(search, hash_at(sample, place)) : INT_MIN;
      distances[place] = latest == INT_MIN ? 0 : place - latest;
    }
    local_barrier();
    FOR_EACH(index, min(STEP_BYTES, places - first)) {
      remember(search, hash_at(sample, first + index), first + index);
    }
    local_barrier();
  }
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

INLINE void measure_matches(Sample sample, __local Matches* matches) {
  FOR_EACH(place, sample.bytes) {
    const int run = match_length(sample, place, 1);
    const int match = max(run, match_length(sample, place, matches->distances[place]));
    if (match == run) {
      matches->distances[place] = 1;
    }
    matches->spare_lengths[WITH_RUNS][place] = run >= SHORTEST_RUN ? run - 3 : 0;
    matches->spare_lengths[WITH_MATCHES][place] = match >= SHORTEST_MATCH ? match - 3 : 0;
  }
}

INLINE void clear_tally(__local Tally* tally) {
  FOR_EACH(symbol, SYMBOLS + DISTANCE_SYMBOLS) {
    tally->counts[symbol] = 0;
  }
  FOR_EACH(place, SAMPLE_BYTES) {
    tally->starts_token[place] = false;
  }
  if (is_first_item()) {
    tally->cost = 0;
  }
}

INLINE void parse_greedily(Sample sample, __local const uchar* spare_lengths,
                           __local Tally* tally) {
  int tokens = 0;
  int matches = 0;
  for (int place = 0; place < sample.bytes; tokens++) {
    const int spare = spare_lengths[place];
    tally->starts_token[place] = true;
    matches += spare > 0;
    place += spare > 0 ? spare + 3 : 1;
  }
  tally->tokens = tokens;
  tally->matches = matches;
}

INLINE void count_match(__local Tally* tally, int length, int distance) {
  const Token token = length_token(length);
  const uint distance_bits = floor_log2((distance - 1) | 2) - 1;
  const uint distance_symbol = 2 * distance_bits + ((distance - 1) >> distance_bits);
  add_to(tally->counts + token.symbol, 1);
  add_to(tally->counts + SYMBOLS + distance_symbol, 1);
  add_to(&tally->cost, (token.extra_bits + distance_bits) * ONE_BIT);
}

INLINE void count_tokens(Sample sample, __local const Matches* matches, enum Parse parse,
                         __local Tally* tally) {
  FOR_EACH(place, sample.bytes) {
    const int spare = matches->spare_lengths[parse][place];
    if (tally->starts_token[place] && spare > 0) {
      count_match(tally, spare + 3, parse == WITH_RUNS ? 1 : matches->distances[place]);
    } else if (tally->starts_token[place]) {
      add_to(tally->counts + sample.start[place], 1);
    }
  }
}

// The binary logarithm as a cost, by a parabola between powers of two.
INLINE int log2_cost(uint value) {
  const int whole = floor_log2(value);
  const int fraction = (value * ONE_BIT >> whole) - ONE_BIT;
  return whole * ONE_BIT + fraction + fraction * (ONE_BIT - fraction) / (3 * ONE_BIT);
}

// No code is shorter than a bit. A small sample flatters its own entropy, by about a bit a symbol.
INLINE void price_symbols(__local Tally* tally) {
  FOR_EACH(symbol, SYMBOLS + DISTANCE_SYMBOLS) {
    const uint count = tally->counts[symbol];
    if (count > 0) {
      const uint total = symbol < SYMBOLS ? tally->tokens : tally->matches;
      add_to(&tally->cost, count * max(ONE_BIT, log2_cost(total) - log2_cost(count)) + ONE_BIT);
    }
  }
}

__kernel void deflate_sift(__global const uchar* predicted, __global Record* records,
                           int tile_bytes) {
  __local Matches matches;
  __local union {
    Search search;
    Tally tallies[PARSES];
  } room;

  const Block block = block_of_group(tile_bytes);
  const Sample sample = sample_of(predicted + block.tile * tile_bytes, block);
  start_search(&room.search, sample);
  remember_history(&room.search, sample);
  find_distances(&room.search, sample, matches.distances);
  measure_matches(sample, &matches);

  __local Tally* tallies = room.tallies;
  clear_tally(tallies + WITH_RUNS);
  clear_tally(tallies + WITH_MATCHES);
  local_barrier();
  FOR_EACH(parse, PARSES) {
    parse_greedily(sample, matches.spare_lengths[parse], tallies + parse);
  }
  local_barrier();
  count_tokens(sample, &matches, WITH_RUNS, tallies + WITH_RUNS);
  count_tokens(sample, &matches, WITH_MATCHES, tallies + WITH_MATCHES);
  local_barrier();
  price_symbols(tallies + WITH_RUNS);
  price_symbols(tallies + WITH_MATCHES);
  local_barrier();
  if (is_first_item()) {
    records[get_group_id(0)].cost_with_runs = tallies[WITH_RUNS].cost;
    records[get_group_id(0)].cost_with_matches = tallies[WITH_MATCHES].cost;
  }
}
