#include "stages/statistics/percentiles.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/units.hpp"
#include "graph/clear_pixels.hpp"
#include "stages/statistics/keys.hpp"

namespace millrace::stages::statistics {
namespace {

/// For the sample of one rank. A percentile lies between the results of two.
struct RankSearch {
  std::uint32_t prefix = 0;  ///< The digits of its key that are known.
  std::uint64_t rank = 0;    ///< Among the samples whose keys start with those.
  double weight = 0;         ///< Of the second, in the percentile. NaN if the band has no sample.

  /// `counts` is of those samples, by their next digit.
  void narrow(Counts counts) {
    std::uint32_t digit = 0;
    for (; digit + 1 < counts.size() && rank >= counts[digit]; ++digit) {
      rank -= counts[digit];
    }
    prefix = prefix * static_cast<std::uint32_t>(counts.size()) + digit;
  }
};

using RankSearches = std::vector<RankSearch>;

RankSearches start_searches(Counts counts, int bands, const std::vector<double>& percents) {
  RankSearches searches;
  const std::size_t digits = counts.size() / bands;
  for (int band = 0; band < bands; ++band) {
    const Counts own = counts.subspan(band * digits, digits);
    const std::uint64_t total = std::reduce(own.begin(), own.end());
    const std::uint64_t last = std::max<std::uint64_t>(total, 1) - 1;
    for (const double percent : percents) {
      const double place = percent / 100 * static_cast<double>(last);
      const auto below = static_cast<std::uint64_t>(place);
      const double beyond = total == 0 ? NAN : place - std::floor(place);
      searches.emplace_back(RankSearch{.rank = below}).narrow(own);
      searches.emplace_back(RankSearch{0, std::min(below + 1, last), beyond}).narrow(own);
    }
  }
  return searches;
}

RankSearches narrowed(RankSearches searches, Counts counts) {
  const std::size_t digits = counts.size() / searches.size();
  for (std::size_t index = 0; index < searches.size(); ++index) {
    searches[index].narrow(counts.subspan(index * digits, digits));
  }
  return searches;
}

std::vector<std::vector<double>> percentiles_found(const RankSearches& searches, const Keys& keys,
                                                   int bands) {
  std::vector<std::vector<double>> percentiles(bands);
  for (std::size_t index = 0; index < searches.size(); index += 2) {
    const double below = keys.value_of(searches[index].prefix);
    const double above = keys.value_of(searches[index + 1].prefix);
    percentiles[index * bands / searches.size()].push_back(below + (above - below) *
                                                                       searches[index + 1].weight);
  }
  return percentiles;
}

int digit_bits_for(const Keys& keys, std::int64_t searches) {
  constexpr std::int64_t most_wide_counters = 2 * mib;
  return keys.bits() > 8 && (searches << 16) <= most_wide_counters ? 16 : 8;
}

}  // namespace

Finding<std::vector<std::vector<double>>> measure_percentiles(graph::Context& context,
                                                              const graph::Image& measured,
                                                              const std::vector<double>& percents) {
  const graph::Image image = graph::clear_to_nodata(context, measured);
  const Keys keys(image);
  const int bands = image.info.bands;
  const int band_searches = 2 * static_cast<int>(percents.size());
  const std::int64_t all_searches = std::int64_t{bands} * band_searches;
  const int digit_bits = digit_bits_for(keys, keys.are_short() ? bands : all_searches);

  const auto percentiles = std::make_shared<std::vector<std::vector<double>>>();
  const auto finish_if_whole = [=](int known_bits, RankSearches searches) {
    if (known_bits == keys.bits()) {
      *percentiles = percentiles_found(searches, keys, bands);
    }
    return searches;
  };
  Finding<RankSearches> found =
      measure(context, image.info.size, {own_pixel(image.node)},
              {"statistics", "count_first_digits", keys.arguments({digit_bits}), 50.0 * bands},
              {.sums = std::int64_t{bands} << digit_bits}, [=](Counts counts) {
                return finish_if_whole(digit_bits, start_searches(counts, bands, percents));
              });
  for (int known_bits = digit_bits; known_bits < keys.bits(); known_bits += digit_bits) {
    const graph::Operand prefixes = add_table_of(
        context, found, all_searches,
        [](const RankSearch& search) { return std::array{static_cast<double>(search.prefix)}; });
    found =
        measure(context, image.info.size, {own_pixel(image.node), prefixes},
                {"statistics", "count_next_digits",
                 keys.arguments({digit_bits, known_bits, band_searches}), 50.0 * bands},
                {.sums = all_searches << digit_bits}, [=, before = found.result](Counts counts) {
                  return finish_if_whole(known_bits + digit_bits, narrowed(*before, counts));
                });
  }
  return {found.measured_by, percentiles};
}

}  // namespace millrace::stages::statistics
