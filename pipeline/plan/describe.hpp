#pragma once

#include <string>
#include <vector>

#include "core/image_info.hpp"
#include "job/job.hpp"
#include "plan/work.hpp"

namespace millrace::plan {

/// A job as a graph of operations.
struct Description {
  Graph graph;
  std::vector<Write> writes;       ///< One for each output.
  std::vector<ImageInfo> outputs;  ///< What each output's file will say.
  bool wants_float64 = false;
  std::vector<std::string> warnings;
};

/// Lets each stage add its operations and describe its result. `inputs` are the headers of the
/// job's inputs. Throws ErrorKind::job where a stage or an output does not suit its image.
Description describe(const job::Job& job, const std::vector<ImageInfo>& inputs);

}  // namespace millrace::plan
