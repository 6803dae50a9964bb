#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "run/shards/parts_folder.hpp"
#include "storage/output_file.hpp"

namespace millrace::run {

/// A shard's file while it is being written, as "NAME.unfinished". It holds a lock, and a second
/// process that runs the same shard meanwhile gets a file of its own.
class Draft {
 public:
  /// If it `is_kept`, it goes on from what an earlier draft has left, and stays when this is gone.
  /// It holds pixels of the `outputs`, so it is open to nobody whom their older files keep out.
  Draft(const PartsFolder& folder, const std::string& name, bool is_kept,
        const std::vector<std::filesystem::path>& outputs);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  formats::PartFile& file() { return file_; }

  /// Gives it its name, replacing an older file in a single step.
  void publish(bool sync);

 private:
  storage::File open_locked(const std::optional<storage::FileAccess>& access);

  std::filesystem::path finished_;
  std::filesystem::path unfinished_;  ///< Empty once it is published.
  bool is_kept_;
  formats::PartFile file_;
};

}  // namespace millrace::run
