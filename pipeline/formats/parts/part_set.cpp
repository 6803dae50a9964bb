#include "formats/parts/part_set.hpp"

#include <algorithm>
#include <utility>

namespace millrace::formats {

PartSet::PartSet(std::string name, const std::vector<const PartFile*>& files)
    : name_(std::move(name)) {
  for (const PartFile* file : files) {
    for (const Entry& entry : file->entries()) {
      stored_.push_back({entry, file});
    }
  }
  const auto key_of = [](const Stored& each) {
    return std::pair(each.entry.series(), each.entry.index);
  };
  std::ranges::sort(stored_, {}, key_of);
  stored_.erase(std::ranges::unique(stored_, {}, key_of).begin(), stored_.end());
}

std::span<const Stored> PartSet::find(const Entry& series) const {
  const auto series_of = [](const Stored& each) { return each.entry.series(); };
  const auto [first, last] = std::ranges::equal_range(stored_, series.series(), {}, series_of);
  return {first, last};
}

std::span<const Stored> PartSet::find_all(const Entry& series, std::int64_t count) const {
  const std::span<const Stored> found = find(series);
  if (std::ssize(found) != count || found.front().entry.index != 0 ||
      found.back().entry.index != count - 1) {
    fail(ErrorKind::file,
         "{}: the parts hold {} blocks of level {} of plane {}, and not its {}; remove them, and "
         "run every shard again",
         name_, found.size(), series.level, series.plane, count);
  }
  return found;
}

}  // namespace millrace::formats
