#pragma once

#include "formats/driver.hpp"
#include "job/batch.hpp"
#include "job/request.hpp"

// Finding the items of a batch, and choosing those that one shard runs.

namespace millrace::batch {

/// Checks a request and finds its files. It reads the inputs' headers only if `{page}` in an
/// output's path needs their planes.
job::Batch find_batch(const job::Request& request, const graph::Registry& registry,
                      const formats::DriverTable& drivers = formats::builtin_drivers());

bool can_be_made_in_parts(const job::Job& job, const formats::DriverTable& drivers);

/// Whether shards divide the batch's one image into regions. Otherwise they divide its files.
bool is_divided_by_regions(const job::Batch& batch,
                           const formats::DriverTable& drivers = formats::builtin_drivers());

/// Restricts a batch to a portion of its work. A shard may be left with no item.
void assign_portion(job::Batch& batch, job::Portion portion,
                    const formats::DriverTable& drivers = formats::builtin_drivers());

}  // namespace millrace::batch
