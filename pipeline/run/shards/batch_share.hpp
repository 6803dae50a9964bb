#pragma once

#include "job/batch.hpp"

namespace millrace::run {

bool can_be_made_in_parts(const job::Job& job);

/// If not, it is shared out by files.
bool is_shared_by_regions(const job::Batch& batch);

/// Makes a batch do only that portion. A shard may be left with no item.
void assign_portion(job::Batch& batch, job::Portion portion);

}  // namespace millrace::run
