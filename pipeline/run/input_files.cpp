#include "run/input_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>

#include "core/error.hpp"
#include "formats/driver.hpp"
#include "job/paths.hpp"
#include "run/budgets.hpp"

namespace millrace::run {
namespace {

/// "12 planes (3 in T, 4 in Z)"
std::string planes_text(const Planes& planes) {
  std::string axes;
  for (const Axis& axis : planes.axes()) {
    axes += fmt::format("{}{} in {}", axes.empty() ? " (" : ", ", axis.size, axis.name);
  }
  return fmt::format("{} planes{}{}", planes.count, axes, axes.empty() ? "" : ")");
}

/// Appends the page of `other` that goes with each plane of `leading`. False if they do not pair.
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

/// Empty if the two do not pair. The list is empty if they pair page by page.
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

CheckedPath spool_folder_of(const job::Job& job) {
  if (job.outputs.empty()) {
    return {std::filesystem::temp_directory_path(), nullptr};
  }
  const job::Output& output = job.outputs.front();
  const std::int64_t page = job.inputs.empty() ? 0 : job.inputs.front().page.value_or(0);
  std::filesystem::path folder = std::filesystem::absolute(output.path_of(page)).parent_path();
  // Only a folder that exists can be checked, and the output's may have yet to be made.
  while (output.sandbox && !job::is_folder(folder)) {
    folder = folder.parent_path();
  }
  return {folder, output.sandbox.get()};
}

}  // namespace

InputFiles::InputFiles(const job::Job& job, const Sharing& engine)
    : job_(job), spool_folder_(spool_folder_of(job)) {
  const job::Input* leading = nullptr;
  for (const job::Input& input : job.inputs) {
    ReadOptions options = input.reading;
    options.spool_folder = spool_folder();
    options.host_budget_bytes = host_budget_bytes(job.resources, engine);
    const Planes& planes =
        files_.emplace_back(formats::builtin_drivers().open({input.path, input.sandbox}, options))
            ->planes();
    if (input.page && *input.page >= planes.count) {
      fail(ErrorKind::job, "{}: page is {}, but the last plane of {} is {}, counted from 0",
           input.place, *input.page, input.path.string(), planes.count - 1);
    }
    if (!input.page && planes.count > planes_.count) {
      leading = &input;
      planes_ = planes;
    }
  }
  paired_pages_.resize(files_.size());
  for (std::size_t index = 0; index < files_.size() && leading != nullptr; ++index) {
    const job::Input& input = job.inputs[index];
    const Planes& planes = files_[index]->planes();
    if (input.page || planes.count == 1 || &input == leading) {
      continue;
    }
    std::optional<std::vector<std::int64_t>> pages = pair_planes(planes_, planes);
    if (!pages) {
      fail(ErrorKind::job, "{}: {} has {}, but {} has {}; give one of them a page", input.place,
           input.path.string(), planes_text(planes), leading->path.string(), planes_text(planes_));
    }
    paired_pages_[index] = std::move(*pages);
  }
}

Revision InputFiles::revision() const {
  const auto is_page_by_page = [](const std::vector<std::int64_t>& pages) { return pages.empty(); };
  return std::ranges::all_of(paired_pages_, is_page_by_page) ? Revision::first : Revision::second;
}

std::int64_t InputFiles::page_number(std::int64_t plane) const {
  return planes_.count == 1 && !job_.inputs.empty() ? job_.inputs.front().page.value_or(0) : plane;
}

void InputFiles::check_unchanged() const {
  std::ranges::for_each(files_, &formats::Dataset::check_unchanged);
}

std::vector<std::int64_t> InputFiles::pages(std::int64_t plane) const {
  std::vector<std::int64_t> all(files_.size());
  for (std::size_t index = 0; index < files_.size(); ++index) {
    const std::int64_t paired = paired_pages_[index].empty() ? plane : paired_pages_[index][plane];
    all[index] = job_.inputs[index].page.value_or(files_[index]->planes().count == 1 ? 0 : paired);
  }
  return all;
}

std::vector<std::unique_ptr<formats::BlockSource>> InputFiles::open(std::int64_t plane) {
  std::vector<std::unique_ptr<formats::BlockSource>> sources;
  sources.reserve(files_.size());
  for (const std::int64_t page : pages(plane)) {
    sources.push_back(files_[sources.size()]->open_plane(page));
  }
  return sources;
}

}  // namespace millrace::run
