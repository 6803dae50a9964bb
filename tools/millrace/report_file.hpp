#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "job/job.hpp"
#include "millrace/report.hpp"

namespace millrace::cli {

/// The file of `--report`, which never replaces an input, an output or the job file.
class ReportFile {
 public:
  /// With no path, nothing is checked or written.
  explicit ReportFile(std::optional<std::filesystem::path> path);

  /// Throws ErrorKind::job, and gives up the report, if it would replace `file`.
  void keep_off(const std::filesystem::path& file, std::string_view role);
  void keep_off(const job::Job& job);

  /// Makes missing folders, and throws ErrorKind::file. The files of a job that failed its check
  /// are unknown, so then it leaves alone an existing file that might be one of them.
  void write(const Report& report) const;

 private:
  std::optional<std::filesystem::path> path_;
  bool knows_job_files_ = false;
};

}  // namespace millrace::cli
