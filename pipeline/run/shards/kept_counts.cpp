#include "run/shards/kept_counts.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace millrace::run {
namespace {

/// The usual tile, so that few slices part one.
constexpr Size slice_cell{512, 512};
/// A slice's counts follow its rectangle.
constexpr std::size_t rect_words = sizeof(Rect) / sizeof(std::uint64_t);

}  // namespace

KeptCounts::KeptCounts(const formats::PartSet& known, formats::PartFile& own_file,
                       std::int64_t plane, const std::vector<Measurement>& measurements,
                       const std::vector<Slicing>& slicings)
    : own_file_(own_file), plane_(plane), passes_(measurements.size()) {
  for (int nth = 0; nth < std::ssize(passes_); ++nth) {
    const Slicing& slicing = slicings[nth];
    for (int index = 0; index < slicing.count; ++index) {
      const Rect rect = plan::region_of({measurements[nth].size, slice_cell},
                                        {index, slicing.count}, measurements[nth].cuts);
      if (!rect.empty()) {
        passes_[nth][index] = {rect, slicing.only.value_or(index) == index};
      }
    }
    for (const formats::Stored& counts : known.find(series_of(nth))) {
      if (const auto slice = passes_[nth].find(static_cast<int>(counts.entry.index));
          slice != passes_[nth].end()) {
        slice->second.counts = counts;
      }
    }
  }
}

formats::Entry KeptCounts::series_of(int nth) const {
  return formats::Address{plane_, static_cast<std::size_t>(nth)}.entry(formats::Content::counts);
}

std::map<int, Rect> KeptCounts::slices_to_count(int nth) const {
  std::map<int, Rect> slices;
  for (const auto& [index, slice] : passes_.at(nth)) {
    if (slice.is_own && !slice.counts) {
      slices[index] = slice.rect;
    }
  }
  return slices;
}

void KeptCounts::keep(int nth, int slice, std::span<const std::uint64_t> counts) {
  Slice& kept = passes_.at(nth).at(slice);
  formats::Entry entry = series_of(nth);
  entry.index = slice;
  const std::array<formats::PartFile::Bytes, 2> pieces{std::as_bytes(std::span(&kept.rect, 1)),
                                                       std::as_bytes(counts)};
  kept.counts = {own_file_.add(entry, pieces), &own_file_};
}

void KeptCounts::conclude(int nth, const graph::Counters& counters) const {
  const std::map<int, Slice>& slices = passes_.at(nth);
  if (slices.empty() ||
      std::ranges::any_of(slices, [](const auto& each) { return !each.second.counts; })) {
    return;
  }
  std::vector<std::uint64_t> total(counters.count());
  std::vector<std::uint64_t> words(rect_words + total.size());
  for (const auto& [index, slice] : slices) {
    const formats::Stored& stored = slice.counts.value();
    stored.read(std::as_writable_bytes(std::span(words)));
    if (std::memcmp(words.data(), &slice.rect, sizeof(Rect)) != 0) {
      stored.file->file().fail("it counts another region than its own; measure it again");
    }
    counters.join(total, std::span(words).subspan(rect_words));
  }
  counters.read(total);
}

}  // namespace millrace::run
