// Estimates what the host's matches would save. A work-group parses a sample of its block twice,
// once with runs alone and once with greedy matches as well, and prices both by their entropy.

#define DISTANCE_SYMBOLS 30
// The unit of a cost.
#define ONE_BIT 256

typedef struct {
  uint cost;
  uint tokens;
  uint matches;
  uint counts[SYMBOLS + DISTANCE_SYMBOLS];
  uchar starts_token[SAMPLE_BYTES];
} Tally;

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

INLINE void count_match(__local Tally* tally, int length, int distance_symbol) {
  const Token token = length_token(length);
  const int distance_bits = max(distance_symbol / 2 - 1, 0);
  add_to(tally->counts + token.symbol, 1);
  add_to(tally->counts + SYMBOLS + distance_symbol, 1);
  add_to(&tally->cost, (token.extra_bits + distance_bits) * ONE_BIT);
}

INLINE void count_tokens(Sample sample, __local const Matches* matches, enum Parse parse,
                         __local Tally* tally) {
  FOR_EACH(place, sample.bytes) {
    const int spare = matches->spare_lengths[parse][place];
    if (tally->starts_token[place] && spare > 0) {
      count_match(tally, spare + 3, parse == WITH_RUNS ? 0 : matches->distance_symbols[place]);
    } else if (tally->starts_token[place]) {
      add_to(tally->counts + sample.start[place], 1);
    }
  }
}

// Approximates the binary logarithm in units of cost, by a parabola between powers of two.
INLINE int log2_cost(uint value) {
  const int whole = floor_log2(value);
  const int fraction = (value * ONE_BIT >> whole) - ONE_BIT;
  return whole * ONE_BIT + fraction + fraction * (ONE_BIT - fraction) / (3 * ONE_BIT);
}

// Adds each symbol's entropy to the cost, but at least one bit, since no code is shorter.
INLINE void price_symbols(__local Tally* tally) {
  FOR_EACH(symbol, SYMBOLS + DISTANCE_SYMBOLS) {
    const uint count = tally->counts[symbol];
    if (count > 0) {
      const uint total = symbol < SYMBOLS ? tally->tokens : tally->matches;
      add_to(&tally->cost, count * max(ONE_BIT, log2_cost(total) - log2_cost(count)));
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
  find_matches(&room.search, sample, &matches);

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
