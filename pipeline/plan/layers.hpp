#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "core/output_format.hpp"
#include "plan/describe.hpp"

namespace millrace::plan {

/// The stores of one output's levels and masks.
struct OutputLayers {
  std::map<Layer, StoreId> stores;
  LevelsFilter filter = LevelsFilter::mean;
  int shards = 0;  ///< If there are any, the first spool of its levels is kept in their parts.
};

/// The last level that the parts of so many shards hold; the merge makes the rest. 0 for no shards.
int level_in_parts(const Grid& tiles, int last_level, int shards);

/// The output's `levels_filter`, or the one that suits the image.
LevelsFilter levels_filter_for(const ImageInfo& info, const OutputFormat& format);

/// The latest revision that changed any of the reduced levels up to `last_level`.
Revision revision_of_levels(const ImageInfo& info, const OutputFormat& format, int last_level);

/// The passes that write every part of every output, from one read of the inputs. A pass also makes
/// the next few levels. It spools the last of them if there are more, for another pass to go on.
Work work_for_layers(const Description& description, std::vector<Store> stores,
                     const std::vector<OutputLayers>& outputs);

}  // namespace millrace::plan
