#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "core/path_sandbox.hpp"
#include "storage/file.hpp"

namespace millrace::storage {

/// The folders in STORE.parts that hold the drafts of shards, and those of resumable runs.
inline constexpr const char* shards_drafts = "shards-store";
inline constexpr const char* resume_drafts = "resume-store";

/// A Zarr store that appears at its path whole or not at all. It gets the owner, group and
/// permissions of any store that it replaces, and is private until then.
class OutputFolder {
 public:
  /// Follows a symbolic link, makes missing folders, and refuses a path that holds anything but a
  /// store or an empty folder. `check_older` throws for a store that must not be replaced. Unless
  /// `sandbox` is null, the store must lie in it.
  ///
  /// A `draft` is a path in STORE.parts, such as "resume-store/NAME". The files then go there,
  /// where other processes may add theirs, and stay until one of those publishes them.
  OutputFolder(const std::filesystem::path& path, const PathSandbox* sandbox,
               std::function<void()> check_older, const std::string& draft = "");
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  /// The folder that holds the store, as a path for system calls.
  const std::filesystem::path& parent() const { return parent_.path(); }

  /// Opens a file of the store for writing, and creates it and its folders if need be. Thread-safe.
  File open(const std::string& key) const;

  /// The path of such a file, until the store is published.
  std::filesystem::path path_of(const std::string& key) const { return unpublished() / key; }
  bool is_draft() const { return !draft_.empty(); }

  /// Ends the writing. With `sync`, it flushes the store's file system.
  void finish(bool sync) const;
  /// Gives the store its name. Unless `made` is empty, the store first gets that as its record.
  void publish(const std::string& made);

 private:
  /// Throws unless the target may be replaced, and returns whether it exists.
  bool check_target() const;
  File create_hidden(const PathSandbox* sandbox);
  const std::filesystem::path& unpublished() const { return is_draft() ? draft_ : hidden_; }
  std::filesystem::path parts_folder() const { return target_.native() + ".parts"; }
  /// Moves `hidden_` to the target. Returns false, with errno set, if that fails.
  bool replace_target(bool has_older);

  std::string name_;
  std::function<void()> check_older_;
  std::filesystem::path real_path_;
  CheckedPath parent_;
  std::filesystem::path target_;
  std::filesystem::path draft_;
  bool is_confined_;
  std::filesystem::path hidden_;  ///< The new store until it is published, and then the older one.
  File folder_;
};

}  // namespace millrace::storage
