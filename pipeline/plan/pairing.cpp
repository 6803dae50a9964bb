#include "plan/pairing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace millrace::plan {
namespace {

/// Appends the page of `other` that goes with each plane of `leading`. Returns false if the two
/// series do not pair.
bool pair_series(const PlaneSeries& leading, const PlaneSeries& other, std::int64_t first_page,
                 std::vector<std::int64_t>& pages) {
  const std::size_t start = pages.size();
  pages.resize(start + leading.count, first_page);
  // Programs disagree on whether the one axis of a simple stack is depth or time.
  if (leading.count == other.count && std::min(leading.axes.size(), other.axes.size()) < 2) {
    std::iota(pages.begin() + static_cast<std::ptrdiff_t>(start), pages.end(), first_page);
    return true;
  }
  std::int64_t other_stride = other.count;
  for (const Axis& axis : other.axes) {
    other_stride /= axis.size;
    const auto same = std::ranges::find(leading.axes, axis.name, &Axis::name);
    if (same == leading.axes.end() || same->size != axis.size) {
      return false;
    }
    const std::int64_t stride = std::accumulate(
        same + 1, leading.axes.end(), std::int64_t{1},
        [](std::int64_t planes, const Axis& faster) { return planes * faster.size; });
    for (std::int64_t plane = 0; plane < leading.count; ++plane) {
      pages[start + plane] += plane / stride % axis.size * other_stride;
    }
  }
  return !other.axes.empty();
}

}  // namespace

std::optional<std::vector<std::int64_t>> pair_planes(const Planes& leading, const Planes& other) {
  std::vector<std::int64_t> pages;
  if (leading.series.empty() || leading.series.size() != other.series.size()) {
    return leading.count == other.count ? std::optional(pages) : std::nullopt;
  }
  std::int64_t first_page = 0;
  for (std::size_t index = 0; index < leading.series.size(); ++index) {
    if (!pair_series(leading.series[index], other.series[index], first_page, pages)) {
      return std::nullopt;
    }
    first_page += other.series[index].count;
  }
  if (leading.count == other.count && std::ranges::is_sorted(pages)) {
    pages.clear();
  }
  return pages;
}

std::string planes_text(const Planes& planes) {
  std::string axes;
  for (const Axis& axis : planes.axes()) {
    axes += fmt::format("{}{} in {}", axes.empty() ? " (" : ", ", axis.size, axis.name);
  }
  return fmt::format("{} planes{}{}", planes.count, axes, axes.empty() ? "" : ")");
}

}  // namespace millrace::plan
