#include "plan/pairing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/error.hpp"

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

/// Returns the page of `other` for each plane of `leading`, or an empty list if the two pair page
/// by page. Returns nothing if they do not pair.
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

/// "12 planes (3 in T, 4 in Z)"
std::string planes_text(const Planes& planes) {
  std::string axes;
  for (const Axis& axis : planes.axes()) {
    axes += fmt::format("{}{} in {}", axes.empty() ? " (" : ", ", axis.size, axis.name);
  }
  return fmt::format("{} planes{}{}", planes.count, axes, axes.empty() ? "" : ")");
}

}  // namespace

InputPairing::InputPairing(const std::vector<job::Input>& inputs,
                           const std::vector<std::unique_ptr<formats::Dataset>>& datasets)
    : pages_(inputs.size()) {
  Planes most;
  std::size_t leading = 0;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Planes& planes = datasets[index]->planes();
    if (inputs[index].page || planes.count == 1) {
      pages_[index].only = inputs[index].page.value_or(0);
    } else if (planes.count > most.count) {
      most = planes;
      leading = index;
    }
  }
  numbering_ = PlaneNumbering(most);

  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Planes& planes = datasets[index]->planes();
    if (pages_[index].only || index == leading) {
      continue;
    }
    if (std::optional<std::vector<std::int64_t>> paired = pair_planes(most, planes)) {
      pages_[index].paired = std::move(*paired);
      continue;
    }
    mismatch_ = fmt::format("{}: {} has {}, but {} has {}; give one of them a page, or project it",
                            inputs[index].place, inputs[index].shown_path(), planes_text(planes),
                            inputs[leading].shown_path(), planes_text(most));
    if (planes.series.size() > 1) {
      fail(ErrorKind::job, "{}", *mismatch_);
    }
    pages_[index].unpaired = planes.all_series().front();
  }
}

std::int64_t InputPairing::page_of(std::size_t input, PlanePosition position) const {
  const Pages& pages = pages_[input];
  if (pages.unpaired) {
    return pages.unpaired->index_of(position);
  }
  const std::int64_t plane = numbering_.number_of(position);
  return pages.only.value_or(pages.paired.empty() ? plane : pages.paired[plane]);
}

std::vector<graph::StackAxes> InputPairing::axes_of_inputs(std::size_t series) const {
  const PlanePosition first{series};
  std::vector<graph::StackAxes> all(pages_.size());
  for (std::size_t input = 0; input < all.size(); ++input) {
    const PlaneSeries own = pages_[input].unpaired.value_or(numbering_.series()[series]);
    for (const char name : {'T', 'Z'}) {
      if (page_of(input, first.with(name, 1)) != page_of(input, first)) {
        all[input].along(name) = {own.axis(name)};
        all[input].has_plain_pages = own.axes.empty();
      }
    }
  }
  return all;
}

Revision InputPairing::revision() const {
  const auto is_page_by_page = [](const Pages& pages) { return pages.paired.empty(); };
  return std::ranges::all_of(pages_, is_page_by_page) ? Revision::first : Revision::second;
}

}  // namespace millrace::plan
