#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/image_info.hpp"
#include "formats/driver.hpp"
#include "job/job.hpp"
#include "plan/work.hpp"

namespace millrace::plan {

/// The nodes that an output's levels and mask are made from.
struct Result {
  NodeId values = 0;  ///< Nodata is NaN here, though the write may keep what lies under a mask.
  /// The input's mask, if the job only moves the input's pixels.
  std::optional<NodeId> moved_mask;
  bool may_be_missing = true;
};

/// A job as a graph of operations.
struct Description {
  Graph graph;
  std::vector<Write> writes;       ///< One for each output.
  std::vector<ImageInfo> outputs;  ///< What each output's file will say.
  std::vector<Result> results;
  /// The inputs that have masks. The stores of their masks follow those of the outputs.
  std::vector<std::size_t> masks;
  std::vector<Write> tiles;  ///< For each function of the caller's, the write of its tiles.
  /// For each ring, the write of its planes. A ring reads only itself and those before it.
  std::vector<Write> rings;
  /// The latest revision of the rules that affects any output.
  Revision revision = Revision::first;
  bool wants_float64 = false;
  /// How many times smaller an input may be, as far as the stages that use it are concerned.
  std::map<std::size_t, double> tolerated_shrinking;

  /// The values that kinds of image have put in place of declared defaults. A job's recipe cannot
  /// show them, since it is made before any file is opened.
  std::string choices;
  std::vector<std::string> warnings;
};

/// The sizes of the inputs whose headers are those of a level that the planner has chosen.
using FullSizes = std::map<std::size_t, Size>;

/// Lets each stage add its operations and describe its result. `inputs` are the headers of the
/// job's inputs, and `axes` are theirs unless each is a single plane. Throws ErrorKind::job if a
/// stage or an output does not suit its image.
Description describe(const job::Job& job, const std::vector<ImageInfo>& inputs,
                     const formats::DriverTable& drivers = formats::builtin_drivers(),
                     const FullSizes& full_sizes = {},
                     const std::vector<graph::StackAxes>& axes = {});

}  // namespace millrace::plan
