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

/// The files that tell about a run. None of them ever replaces an input, an output, the job file or
/// another of them: one that would is given up.
class SideFiles {
 public:
  enum class Kind { report, trace, page };

  /// With no path, that kind is not wanted.
  void add(Kind kind, const std::optional<std::filesystem::path>& path);
  void keep_off(const std::filesystem::path& file, std::string_view role);
  /// The last check. Throws ErrorKind::job if any file has been given up, and ErrorKind::file if
  /// one is read-only.
  void settle(const job::Batch& batch);

  /// The files of a job that failed its check are unknown, so then an existing file that might be
  /// one of them is left alone.
  bool may_write(Kind kind) const;
  /// Makes missing folders, and throws ErrorKind::file.
  void write(Kind kind, const std::function<void(std::ostream&)>& fill) const;

 private:
  struct File {
    std::filesystem::path path;
    std::string identity;
    bool given_up = false;
  };

  job::FileIdentities identities_;
  std::map<Kind, File> files_;
  std::string first_refusal_;
  bool knows_job_files_ = false;
};

}  // namespace millrace::cli
