#pragma once

#include <vector>

#include "plan/work.hpp"

// Ways to split a pass into several that need less memory and give the same pixels. Each adds its
// spools to `stores`, and returns no passes if it has nothing to change.
namespace millrace::plan {

/// Gives each window a pass of its own, so that halos do not add up and a blur or a resize runs
/// one axis at a time. Parts of one image that lie far apart are also fetched one at a time.
/// `real` is the type in which kernels compute.
std::vector<Pass> spool_between_windows(const Pass& pass, std::vector<Store>& stores,
                                        SampleType real);

/// First copies inputs that are stored as whole rows into small blocks.
std::vector<Pass> spool_wide_reads(const Pass& pass, std::vector<Store>& stores, SampleType real);

/// Writes small blocks, then copies them to the outputs that are stored as whole rows.
std::vector<Pass> spool_wide_writes(const Pass& pass, std::vector<Store>& stores, SampleType real);

}  // namespace millrace::plan
