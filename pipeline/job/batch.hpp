#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>
#include "job/job.hpp"
#include "job/paths.hpp"

namespace millrace::job {

/// A checked job whose paths are still as they were written.
struct Outline {
  struct Destination {
    PathText path;
    bool has_layout = false;  ///< If not, the layout goes by the file's name.
  };

  Job job;                                    ///< With no paths.
  std::vector<std::vector<PathText>> inputs;  ///< By Job::inputs. Only the first may have several.
  std::vector<Destination> outputs;           ///< By Job::outputs.
  /// All that decides what the outputs hold, apart from the input files, as text. Records of
  /// finished outputs depend on its every byte.
  std::string recipe;

  /// For each output, the text of its path around each {page}.
  using OutputPaths = std::vector<std::vector<std::string>>;

  /// Those of one item. They depend on what exists, so they are found once, before any is written.
  OutputPaths paths_for(const Origin& origin) const;
  std::vector<Output> outputs_at(const OutputPaths& paths) const;
};

/// Lines of a recipe: for the keys of an input or an output, but its path; and for the rest.
std::string recipe_of(std::string_view role, const Node& keys);
std::string recipe_of(const std::vector<Stage>& steps, const Resources& resources);

/// What sets one file of an item apart from its others, and what its name decides.
std::string role_of(const std::vector<Output>& outputs, std::size_t index, std::int64_t page);

/// What finding a batch must know of the files' contents.
struct FileQueries {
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
    std::int64_t planes = 1;  ///< Counted only if an output has {page}.
    std::shared_ptr<const RequestSandbox>
        sandbox;  ///< Of the first input. Null if it may lie anywhere.

    const std::string& input(std::size_t index) const {
      return index == 0 ? origin.path : other_inputs[index - 1];
    }
  };

  struct Written {
    std::filesystem::path path;  ///< With {page} filled in.
    std::string role;            ///< See role_of().
  };

  /// Finds the files. Throws ErrorKind::job if a pattern matches none, or if files would collide.
  Batch(Outline outline, const FileQueries& facts);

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
