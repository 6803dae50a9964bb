#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include "job/batch.hpp"
#include "job/paths.hpp"

namespace millrace::cli {

/// The report, trace and HTML page of a run. One that would replace an input, an output, the job
/// file or another side file is rejected, and is never written.
class SideFiles {
 public:
  enum class Kind { report, trace, page };

  /// Does nothing if there is no path.
  void add(Kind kind, const std::optional<std::filesystem::path>& path);
  /// Rejects any side file that is the same file as `file`. The error calls `file` by its `role`.
  void protect(const std::filesystem::path& file, std::string_view role);
  /// Protects the batch's files. Then throws ErrorKind::job if any side file has been rejected, and
  /// ErrorKind::file if one is read-only.
  void check(const job::Batch& batch);

  /// Whether this side file was asked for and is safe to write. If the job failed before check(),
  /// its files are unknown, so an existing file that might be an image is left alone.
  bool may_write(Kind kind) const;
  /// Writes the file, creating any missing folders. Throws ErrorKind::file.
  void write(Kind kind, const std::function<void(std::ostream&)>& fill) const;

 private:
  struct File {
    std::filesystem::path path;
    std::string file_id;
    bool is_rejected = false;
  };

  job::FileIdentities identities_;
  std::map<Kind, File> files_;
  std::string first_error_;
  bool knows_job_files_ = false;
};

}  // namespace millrace::cli
