#pragma once

#include <memory>

#include "formats/collection/file_set.hpp"
#include "formats/driver.hpp"
#include "job/job.hpp"

namespace millrace::plan {

/// Opens an input, be it a file or the caller's image, with only the planes that its `t` and `z`
/// keys select. Throws ErrorKind::job if the input lacks those planes.
std::unique_ptr<formats::Dataset> open_input(const job::Input& input, const ReadOptions& options,
                                             const formats::DriverTable& drivers);

/// Reads the headers of an `each` input's files.
std::shared_ptr<const formats::FileSet> open_file_set(const job::Input& input,
                                                      const ReadOptions& options,
                                                      const formats::DriverTable& drivers);

}  // namespace millrace::plan
