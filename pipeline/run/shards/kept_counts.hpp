#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "formats/parts.hpp"
#include "run/preparation.hpp"

namespace millrace::run {

/// The statistics of one plane, as slices whose counts are kept in files and add up.
class KeptCounts {
 public:
  /// How one measuring pass is shared out.
  struct Slicing {
    int count = 0;            ///< 0 if it is left to a later round.
    std::optional<int> only;  ///< Without it, this run counts all slices that are not known.
  };

  /// `slicings` is by Preparation::measurements. New counts go to `own_file`.
  KeptCounts(const formats::PartSet& known, formats::PartFile& own_file, std::int64_t plane,
             const std::vector<Measurement>& measurements, const std::vector<Slicing>& slicings);

  /// By their indices. None is empty.
  std::map<int, Rect> slices_to_count(int nth) const;
  void keep(int nth, int slice, std::span<const std::uint64_t> counts);
  /// Gives the counters the total, if every slice is there.
  void conclude(int nth, const graph::Counters& counters) const;

 private:
  struct Slice {
    Rect rect;
    bool is_own = false;
    std::optional<formats::Stored> counts;
  };

  formats::Entry series_of(int nth) const;

  formats::PartFile& own_file_;
  std::int64_t plane_;
  std::vector<std::map<int, Slice>> passes_;
};

}  // namespace millrace::run
