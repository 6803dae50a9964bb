#pragma once

#include <cstdint>
#include <string_view>

#include "core/units.hpp"
#include "job/node.hpp"

namespace millrace::job {

constexpr std::int64_t max_text_bytes = mib;

/// Throws ErrorKind::job if a job's text is longer than max_text_bytes.
void check_length(std::string_view text, std::string_view label);

/// Reads one document, with its aliases and `<<` merges resolved. `start` is the place of its
/// first line; if that has no line number, no node has. Throws ErrorKind::job.
Node parse_yaml(std::string_view text, const Place& start);

}  // namespace millrace::job
