#pragma once

#include "core/blocks.hpp"
#include "plan/work.hpp"

// How one image is divided among shards. Shards must agree on this without communicating, so none
// of it depends on a device or a budget, and any change needs a new version of the parts' format.
namespace millrace::plan {

enum class Cuts { any, across };

/// Returns Cuts::across, which allows only horizontal cuts, if an input's blocks span its whole
/// width.
Cuts cuts_for(const Pass& pass, const std::vector<Store>& stores);

/// Returns a shard's region: a rectangle of whole cells, as square as possible so that few blocks
/// lie in two shards' halos. It is empty if there are too few cells.
Rect region_of(const Grid& cells, Shard shard, Cuts cuts);

/// Returns the level, from 1 to `most`, that an output's parts hold without loss. A higher level
/// leaves less to the merge, but is made in larger cells, of which there must be enough to share
/// evenly. A single shard is a resumable run, which loses up to a row of cells when it is
/// interrupted.
int level_to_keep(const Grid& tiles, int shards, int most);

}  // namespace millrace::plan
