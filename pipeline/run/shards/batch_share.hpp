#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "job/batch.hpp"

namespace millrace::run {

bool can_be_made_in_parts(const job::Job& job);

/// If not, it is shared out by files.
bool is_shared_by_regions(const job::Batch& batch);

/// The shard's items, in rising order. From the largest down, each goes to the shard that has
/// least.
std::vector<std::size_t> items_of(const std::vector<std::int64_t>& sizes, Shard shard);

/// Makes a batch do only that portion. A shard may be left with no item.
void assign_portion(job::Batch& batch, job::Portion portion);

}  // namespace millrace::run
