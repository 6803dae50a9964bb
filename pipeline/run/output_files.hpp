#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "formats/dataset.hpp"
#include "job/job.hpp"
#include "run/input_files.hpp"
#include "run/preparation.hpp"

namespace millrace::run {

/// What the record of one of the job's files says. `role` is job::role_of(), and
/// `corrections` is corrections_of().
std::string made_text(const job::Job& job, const std::string& role, const std::string& corrections);

/// Every file that the job writes, plane by plane.
std::vector<std::filesystem::path> output_paths(const job::Job& job, const InputFiles& inputs);

/// A job's outputs, from one plane to the next. Destroyed early, it leaves no file but those of
/// earlier planes that have `{page}` in their path.
class OutputFiles {
 public:
  /// Where there are several planes it describes them all, so that a file can be laid out for them,
  /// and so that a plane that the job does not suit is refused before anything is written.
  OutputFiles(const job::Job& job, InputFiles& inputs);

  std::vector<std::filesystem::path> paths() const { return output_paths(job_, inputs_); }

  /// Returns each output's sink. Planes come in order.
  std::vector<formats::DatasetWriter*> begin_plane(std::int64_t plane, const Preparation& prepared);
  /// Completes and publishes the files that end with this plane.
  void end_plane(std::int64_t plane, const formats::Copying& copying);

 private:
  void survey(InputFiles& inputs);
  void check_paths() const;

  const job::Job& job_;
  const InputFiles& inputs_;
  std::string corrections_;
  std::vector<formats::Stack>
      stacks_;  ///< By output. Empty for one that has a file for each plane.
  std::vector<std::unique_ptr<formats::DatasetWriter>> sinks_;
};

}  // namespace millrace::run
