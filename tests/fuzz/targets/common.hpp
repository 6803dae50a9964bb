#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/image_info.hpp"
#include "job/request.hpp"
#include "storage/file.hpp"

namespace millrace::fuzz {

/// Checks a request against the built-in stages, as if every file had three planes.
job::Batch checked(const job::Request& request);

/// Describes the job, and generates the source of each of its passes.
void generate_source(const job::Job& job, const std::vector<ImageInfo>& inputs);

storage::File file_in_memory(std::string_view bytes);

std::vector<std::string> split(std::string_view text, char separator);

}  // namespace millrace::fuzz
