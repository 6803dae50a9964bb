#pragma once

#include <cstdint>

#include "job/batch.hpp"
#include "run/budgets.hpp"

namespace millrace::server {

constexpr std::int64_t most_small_px = 64'000'000;
constexpr std::int64_t most_upload_px = 256'000'000;

/// About how many pixels a batch reads or writes, by its headers. Past `enough_px` it stops
/// counting. A file that will fail at once counts for next to nothing.
std::int64_t weigh(const job::Batch& batch, const run::Sharing& sharing, std::int64_t enough_px);

}  // namespace millrace::server
