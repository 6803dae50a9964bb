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
  /// The number of shards. If it is not 0, their parts hold the first spool of the levels.
  int shards = 0;
};

/// Returns the last level that the shards' parts hold, or 0 if there are no shards. The merge makes
/// the rest.
int level_in_parts(const Grid& tiles, int last_level, int shards);

/// The output's `levels_filter`, or the one that suits the image.
LevelsFilter levels_filter_for(const ImageInfo& info, const OutputFormat& format);

/// The latest revision that changed any of the reduced levels up to `last_level`.
Revision revision_of_levels(const ImageInfo& info, const OutputFormat& format, int last_level);

/// Returns the passes that write every layer of every output, from one read of the inputs. A pass
/// also makes the next few levels. If there are more, it spools its last one, from which another
/// pass continues. The passes that fill rings come first.
Work work_for_layers(const Description& description, std::vector<Store> stores,
                     const std::vector<OutputLayers>& outputs);

}  // namespace millrace::plan
