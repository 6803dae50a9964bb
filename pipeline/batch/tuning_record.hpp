#pragma once

#include <optional>

#include "job/job.hpp"
#include "job/request.hpp"
#include "plan/tuning_key.hpp"

// The cache's records of the fastest launch configurations. docs/reference/stored-formats.md has
// their format.

namespace millrace::batch {

/// The fields of `config` that are set, as keys of `resources` with their values.
job::Request::Settings settings_of(const job::LaunchConfig& config);

/// Returns nothing if there is no record, or it cannot be read. The chunk and the buffers are left
/// out if they were found for other files or under other caps.
std::optional<job::LaunchConfig> recall_tuning(const plan::TuningKey& key);

/// Replaces the record, or removes it if `config` is empty. Throws ErrorKind::file if the cache
/// cannot be written.
void store_tuning(const plan::TuningKey& key, const job::LaunchConfig& config);

}  // namespace millrace::batch
