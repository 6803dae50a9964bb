#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/parts.hpp"
#include "plan/bound_job.hpp"
#include "storage/output_file.hpp"

namespace millrace::batch {

// A file in a parts folder is named "STEM-I-of-N". These are two of the stems.
constexpr const char* part_stem = "part";
constexpr const char* resume_stem = "resume";

using PartFiles = std::vector<std::unique_ptr<formats::PartFile>>;

/// The folder of a job's parts lies beside its first output, or in the working directory if
/// that is a URL.
std::filesystem::path parts_folder_of(const job::Job& job);

/// Removes the files of the parts folder that have this stem, or any stem, and then the folder
/// itself if it is empty.
void remove_shard_files(const job::Job& job, const std::optional<std::string>& stem = {});

/// Removes the blocks that an earlier, resumable run has kept.
void remove_kept_blocks(const job::Job& job);

/// The folder in which the shards of one item leave their parts and counts.
class PartsFolder {
 public:
  struct Found {
    PartFiles files;       ///< One file from every shard, or none.
    std::string problems;  ///< If there are no files, which are missing or unusable, and why.
  };

  /// A file belongs to this item if it has the same recipe, corrections and `inputs_digest`.
  PartsFolder(plan::BoundJob& bound, std::string inputs_digest);

  static std::string name_of(const std::string& stem, Shard shard);

  const std::filesystem::path& path() const { return path_; }

  /// The text that this item's file of that name begins with.
  std::string heading_of(const std::string& name) const;

  /// The OutputFormat::draft that the parts with this stem share.
  std::string store_draft(const std::string& stem, int shards) const;

  /// Finds a complete set of files with this stem, for any number of shards. Failing that, it gives
  /// the problems of the most nearly complete set, or of `likely_count` files if there are none.
  Found find(const std::string& stem, int likely_count) const;

  /// Whether a file is finished, belongs to this item and is undamaged. It reads the whole file.
  bool has_intact(const std::string& name) const;
  /// Makes a finished file the draft of its name again.
  void reopen(const std::string& name) const;

 private:
  /// Returns an empty text if the file is finished and belongs to this item.
  std::string problem_of(const std::string& name) const;

  /// The digest of the recipe, and of the corrections that affect the file of that name.
  const std::string& job_digest(const std::string& name) const;

  plan::BoundJob& bound_;
  std::filesystem::path path_;
  std::string recipe_;
  mutable std::map<int, std::string> job_digests_;  ///< One for each number of shards.
  std::string inputs_digest_;
};

/// A shard's file while it is being written, as "NAME.unfinished". It holds a lock, and a second
/// process that runs the same shard meanwhile gets a file of its own.
class PartDraft {
 public:
  /// A draft that `is_kept` goes on from what an earlier one has left, and stays when it is
  /// destroyed. It holds pixels of the `outputs`, so it is no more accessible than their older
  /// files.
  PartDraft(const PartsFolder& folder, const std::string& name, bool is_kept,
            const std::vector<std::filesystem::path>& outputs);
  PartDraft(const PartDraft&) = delete;
  PartDraft& operator=(const PartDraft&) = delete;
  ~PartDraft();

  formats::PartFile& file() { return file_; }
  /// Whether another process was writing the same part when this one began.
  bool has_rival() const { return other_writers_ > 0; }

  /// Gives the file its name, replacing an older file atomically.
  void publish(bool sync);

 private:
  storage::File open_locked(const std::optional<storage::FileAccess>& access);

  std::filesystem::path finished_;
  std::filesystem::path unfinished_;  ///< Empty once the file is published.
  bool is_kept_;
  int other_writers_ = 0;
  formats::PartFile file_;
};

}  // namespace millrace::batch
