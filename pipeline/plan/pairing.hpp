#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/planes.hpp"
#include "formats/dataset.hpp"
#include "graph/stack_axes.hpp"
#include "job/job.hpp"

namespace millrace::plan {

/// Which planes of a job's inputs go together.
///
/// The input with the most planes gives the axes. Other stacks pair with it by their axes, in
/// whichever order each stores them. An input that lacks an axis, has one plane, or is given a
/// `page` is broadcast along the axes.
class InputPairing {
 public:
  InputPairing() = default;
  /// Throws ErrorKind::job for an input of several series that does not pair.
  InputPairing(const std::vector<job::Input>& inputs,
               const std::vector<std::unique_ptr<formats::Dataset>>& datasets);

  /// The planes of the input that has most.
  const PlaneNumbering& numbering() const { return numbering_; }
  /// Describes an input that does not pair, so that a stage must first project or crop it.
  const std::optional<std::string>& mismatch() const { return mismatch_; }

  /// Which of an input's own pages lies at a position.
  std::int64_t page_of(std::size_t input, PlanePosition position) const;
  /// The axes along which each input varies in a series.
  std::vector<graph::StackAxes> axes_of_inputs(std::size_t series) const;
  /// The latest revision that changed which planes of these inputs are paired.
  Revision revision() const;

 private:
  /// At most one of these is set. If none is, the input pairs page by page.
  struct Pages {
    std::optional<std::int64_t> only;
    std::vector<std::int64_t> paired;  ///< The page for each plane of `numbering_`.
    std::optional<PlaneSeries> unpaired;
  };

  PlaneNumbering numbering_;
  std::vector<Pages> pages_;
  std::optional<std::string> mismatch_;
};

}  // namespace millrace::plan
