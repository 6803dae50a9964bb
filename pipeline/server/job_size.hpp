#pragma once

#include <cstddef>

namespace millrace::server {

/// Each has places of its own. A job is taken for small until the worker has weighed it. The queue
/// stores the numbers.
enum class JobSize { small = 0, medium = 1, large = 2 };

constexpr std::size_t job_sizes = 3;

}  // namespace millrace::server
