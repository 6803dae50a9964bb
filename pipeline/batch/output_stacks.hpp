#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <utility>

#include "formats/dataset.hpp"
#include "plan/bound_job.hpp"

namespace millrace::batch {

/// An output's index, and the path of one of its files.
using FileKey = std::pair<std::size_t, std::filesystem::path>;

/// The planes that each output file will hold. A file is laid out for all before the first is
/// written.
class OutputStacks {
 public:
  /// Throws ErrorKind::job if an output's format cannot hold one of its planes.
  explicit OutputStacks(plan::BoundJob& bound);

  /// `first_plane` is the job's plane with which the file begins.
  formats::Stack of(const FileKey& file, std::int64_t first_plane) const;

 private:
  plan::BoundJob& bound_;
  std::map<FileKey, formats::Stack> stacks_;  ///< The files of outputs that are stacks.
};

}  // namespace millrace::batch
