#pragma once

#include <cstdint>

#include "job/batch.hpp"
#include "plan/budgets.hpp"
#include "server/job_size.hpp"

namespace millrace::server {

constexpr std::int64_t most_upload_px = 256'000'000;

struct Weight {
  std::int64_t pixels = 0;  ///< About how many it reads or writes. Counting stops once it is large.
  bool is_brief = false;    ///< No file of it holds its memory for long.

  JobSize size() const;
};

/// By its files' headers. One that will fail at once counts for next to nothing.
Weight weigh(const job::Batch& batch, const plan::EngineCaps& sharing);

/// Whether its first file needs no more than the reserve, and so never waits for a lasting run.
bool fits_in_reserve(const job::Batch& batch, const plan::EngineCaps& sharing);

}  // namespace millrace::server
