#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/image_info.hpp"
#include "graph/context.hpp"
#include "job/job.hpp"
#include "plan/work.hpp"

// How a job's inputs enter the graph: their reads, their masks, and the keys that override their
// headers.
namespace millrace::plan {

/// Adds the read of an input whose header is `info`, with the input's keys applied.
graph::Image add_input(Graph& graph, const job::Input& input, ImageInfo info);

/// Returns the operation that reads samples which are stored as `info` says.
graph::Read read_of(StoreId store, const ImageInfo& info);

/// Applies an input's mask, which is a store of its own, to the read `image`. The pixels that the
/// mask hides become nodata.
graph::Image add_mask(Graph& graph, const graph::Image& image, StoreId mask);

struct MovedUnderMask {
  NodeId samples = 0;  ///< The samples as they are stored, also where the mask hides them.
  NodeId mask = 0;
};

/// If `node` only moves a masked input, adds the same move of its samples and of its mask.
std::optional<MovedUnderMask> move_under_mask(Graph& graph, NodeId node);

// The next two functions apply the keys of an input or an output that have an entry for each band.
// They throw ErrorKind::job, starting with `place`, for a list of another length.

void declare_scaling(const job::Scaling& scaling, const std::string& place, ImageInfo& info);

/// Does nothing if `names` is empty.
void name_bands(const std::vector<std::string>& names, const std::string& place, ImageInfo& info);

}  // namespace millrace::plan
