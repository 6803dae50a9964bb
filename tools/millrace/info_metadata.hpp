#pragma once

#include <string>
#include <utility>
#include <vector>

#include "api/json.hpp"
#include "core/metadata.hpp"

// An image's metadata as `millrace info` shows it.
namespace millrace::cli {

Json metadata_json(const Metadata& metadata);

/// Labels and their values, which are empty for what the image does not have.
std::vector<std::pair<std::string, std::string>> metadata_rows(const Metadata& metadata);

}  // namespace millrace::cli
