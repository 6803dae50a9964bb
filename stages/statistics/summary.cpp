#include "stages/statistics/summary.hpp"

#include <algorithm>

#include "graph/clear_pixels.hpp"
#include "stages/statistics/keys.hpp"

namespace millrace::stages::statistics {
namespace {

// See count_moments() in kernels/statistics.cl. The sums of the largest image just fit 64 bits.
constexpr int rest_bits = 22;
constexpr std::int64_t sums_in_a_bucket = 4;
static_assert(max_area_px <= std::int64_t{1} << (64 - rest_bits));

Summary summary_of_buckets(const Keys& keys, Counts buckets, Counts extremes) {
  Summariser summariser;
  for (std::uint32_t bucket = 0; bucket < buckets.size() / sums_in_a_bucket; ++bucket) {
    const Counts sums = buckets.subspan(bucket * sums_in_a_bucket);
    if (sums[0] == 0) {
      continue;
    }
    const long double first = keys.value_of(bucket << rest_bits);
    const long double step = keys.value_of((bucket << rest_bits) + 1) - first;
    const long double rest = static_cast<long double>(sums[1]) / sums[0];
    const long double squares = std::ldexp(static_cast<long double>(sums[2]), rest_bits) + sums[3];
    summariser.add(sums[0], first + step * rest,
                   step * step * std::max(squares - rest * sums[1], 0.0L));
  }
  return summariser.summary(keys.value_of(~static_cast<std::uint32_t>(extremes[0])),
                            keys.value_of(static_cast<std::uint32_t>(extremes[1])));
}

}  // namespace

void Summariser::add(std::uint64_t count, long double mean, long double squares) {
  if (count > 0) {
    const long double gap = mean - mean_;
    const long double share = static_cast<long double>(count) / (count_ + count);
    squares_ += squares + gap * gap * share * count_;
    mean_ += gap * share;
    count_ += count;
  }
}

Summary Summariser::summary(double minimum, double maximum) const {
  if (count_ == 0) {
    return {};
  }
  return {count_, minimum, maximum, static_cast<double>(mean_),
          static_cast<double>(std::sqrt(squares_ / count_))};
}

Finding<std::vector<Summary>> measure_summaries(graph::Context& context,
                                                const graph::Image& measured) {
  const graph::Image image = graph::clear_to_nodata(context, measured);
  const Keys keys(image);
  const std::int64_t bands = image.info.bands;
  const int buckets = 1 << std::max(keys.bits() - rest_bits, 0);
  const std::int64_t band_sums = sums_in_a_bucket * buckets;
  return measure(context, image.info.size, {own_pixel(image.node)},
                 {"statistics", "count_moments", keys.arguments({rest_bits, buckets}),
                  200.0 * image.info.bands},
                 {.sums = bands * band_sums, .maxima = 2 * bands}, [=](Counts counts) {
                   std::vector<Summary> summaries(bands);
                   for (std::int64_t band = 0; band < bands; ++band) {
                     summaries[band] =
                         summary_of_buckets(keys, counts.subspan(band * band_sums, band_sums),
                                            counts.subspan(bands * band_sums + 2 * band));
                   }
                   return summaries;
                 });
}

}  // namespace millrace::stages::statistics
