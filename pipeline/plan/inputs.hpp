#pragma once

#include "graph/context.hpp"
#include "job/job.hpp"
#include "plan/work.hpp"

namespace millrace::plan {

/// Adds the read of an input whose header says `info`, with the input's keys applied.
graph::Image add_input(Graph& graph, const job::Input& input, ImageInfo info);

/// The operation that reads samples which are stored as `info` says.
graph::Read read_of(StoreId store, const ImageInfo& info);

}  // namespace millrace::plan
