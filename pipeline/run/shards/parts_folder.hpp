#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/parts.hpp"
#include "job/job.hpp"
#include "run/input_files.hpp"

namespace millrace::run {

/// Beside the job's first output.
std::filesystem::path parts_folder_of(const job::Job& job);

/// Removes the files there that have this stem, or any, and then the folder if it holds no others.
void remove_shard_files(const job::Job& job, const std::optional<std::string>& stem = {});

/// The folder where one item's shards leave their files, each named "STEM-I-of-N".
class PartsFolder {
 public:
  /// The files of all the shards, or else what is wrong with them.
  struct Found {
    std::deque<formats::PartFile> files;
    std::string lack;
  };

  /// A file is this item's if it has the same recipe and corrections_of(), and the same digest of
  /// its inputs.
  PartsFolder(const job::Job& job, InputFiles& inputs, std::string inputs_digest);

  static std::string name_of(const std::string& stem, Shard shard);

  const std::filesystem::path& path() const { return path_; }
  /// What that file begins with.
  std::string heading_of(const std::string& name) const;

  /// For any number of shards that is complete, and otherwise for the one that is nearest to it.
  /// `likely_count` is for when there is no file at all.
  Found find(const std::string& stem, int likely_count) const;
  /// Whether that file is finished, this item's and undamaged. It reads all of it.
  bool has_sound(const std::string& name) const;

 private:
  /// Empty if the file is finished and this item's.
  std::string fault_of(const std::string& name) const;

  /// Of the recipe, and of the corrections that reach into the file of that name.
  const std::string& job_digest(const std::string& name) const;

  const job::Job& job_;
  InputFiles& inputs_;
  std::filesystem::path path_;
  std::string recipe_;
  mutable std::map<int, std::string> job_digests_;  ///< By the number of shards.
  std::string inputs_digest_;
};

}  // namespace millrace::run
