#pragma once

#include "core/blocks.hpp"
#include "plan/work.hpp"

// How one image is shared out. Shards must agree on all this with no contact, so none of it depends
// on a device or a budget, and a change to it is a new version of the parts' format.
namespace millrace::plan {

enum class Cuts { any, across };

/// Across only, if an input's blocks span its width.
Cuts cuts_for(const Pass& pass, const std::vector<Store>& stores);

/// A rectangle of whole cells, as square as may be, so that few blocks lie in two shards' halos.
/// It is empty where there are too few cells.
Rect region_of(const Grid& cells, Shard shard, Cuts cuts);

/// The level that an output's parts hold without loss, from 1 to `most`. A higher one leaves less
/// to the merge, but is made in larger cells, which must be enough to share out evenly. A lone
/// shard is a run that may be resumed, and then loses up to a row of them.
int level_to_keep(const Grid& tiles, int shards, int most);

}  // namespace millrace::plan
