#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "job/job.hpp"
#include "job/outline.hpp"

namespace millrace::job {

/// What finding a batch must know of the files' contents.
struct FileFacts {
  std::function<std::int64_t(const Input&)> count_planes = [](const Input&) { return 1; };
  /// Whether the file has a record that some run wrote it, and has not changed since.
  std::function<bool(const std::filesystem::path&)> is_output = [](const auto&) { return false; };
};

/// A job and the files that it is for: one item for each file of its first input. No output is an
/// input of any item, and no two outputs are one file.
class Batch {
 public:
  /// What sets an item apart.
  struct Item {
    Origin origin;
    std::vector<std::string> other_inputs;
    Outline::OutputPaths outputs;
    std::int64_t planes = 1;             ///< Counted only if an output has {page}.
    std::shared_ptr<const Fence> fence;  ///< Of the first input. Null if it may lie anywhere.

    const std::string& input(std::size_t index) const {
      return index == 0 ? origin.path : other_inputs[index - 1];
    }
  };

  struct Written {
    std::filesystem::path path;  ///< With {page} filled in.
    std::string role;            ///< See role_of().
  };

  /// Finds the files. Throws ErrorKind::job if a pattern matches none, or if files would collide.
  Batch(Outline outline, const FileFacts& facts);

  /// Leaves out all other items. `indices` rise.
  void keep_only(const std::vector<std::size_t>& indices);

  /// At least 1, until keep_only().
  std::size_t size() const { return items_.size(); }
  Job job(std::size_t index) const;
  /// Empty if the job has none.
  const std::string& first_input(std::size_t index) const { return items_.at(index).origin.path; }
  std::vector<Written> files_written(std::size_t index) const;

  const Resources& resources() const { return outline_.job.resources; }
  Resources& resources() { return outline_.job.resources; }
  const Portion& portion() const { return outline_.job.portion; }
  Portion& portion() { return outline_.job.portion; }
  const std::string& recipe() const { return outline_.recipe; }
  /// The files that "@FILE" named.
  std::vector<std::filesystem::path> list_files() const;

 private:
  Outline outline_;
  std::vector<Item> items_;
};

}  // namespace millrace::job
