#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "api/json.hpp"
#include "job/request.hpp"
#include "stages/statistics/reductions.hpp"

namespace millrace::cli {

using BandStatistics = stages::statistics::Histogram;

/// Measures each band of the file's first plane on a device. Throws Error.
std::vector<BandStatistics> measure_file(const std::filesystem::path& file,
                                         const job::Request::Settings& resources);

Json statistics_json(const BandStatistics& band);
std::string statistics_text(const BandStatistics& band);

}  // namespace millrace::cli
