#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "job/job.hpp"
#include "job/paths.hpp"

namespace millrace::job {

/// A checked job whose paths are still templates. Filling them in gives the job of each item.
struct JobTemplate {
  struct OutputTemplate {
    PathTemplate path;
    bool has_layout = false;  ///< Without a `layout` key, the file's name decides the layout.
  };

  Job job;  ///< Everything but the paths.
  /// The paths of each of Job::inputs. Only the first input and an `each` input may have several.
  std::vector<std::vector<PathTemplate>> inputs;
  std::vector<OutputTemplate> outputs;  ///< One for each of Job::outputs.
  /// A text of everything that decides the outputs' contents, apart from the input files. Records
  /// of finished outputs store its digest, so its format must not change.
  std::string recipe;

  /// The path of each output of one item, split as Output::path_pieces says.
  using OutputPaths = std::vector<std::vector<std::string>>;

  /// Fills in an item's output paths. The result depends on which files exist, so a batch calls
  /// this once for each item, before anything is written.
  OutputPaths output_paths_for(const FoundFile& first_input) const;
  std::vector<Output> outputs_with(const OutputPaths& paths) const;
};

/// Identifies one output file of an item without its path: the output's index, the plane, and the
/// extension, which decides the format. Records of finished outputs depend on this text.
std::string role_of(const std::vector<Output>& outputs, std::size_t index,
                    const PlaneNumbers& numbers);

/// Answers the questions about files' contents that finding a batch raises. This folder cannot open
/// images, so the caller supplies the answers.
struct FileQueries {
  std::function<Planes(const Input&)> input_planes = [](const Input&) { return Planes(); };
  /// The planes of each output of a job.
  std::function<std::vector<Planes>(const Job&)> output_planes = [](const Job& job) {
    return std::vector<Planes>(job.outputs.size());
  };
  /// Whether the file has a record that some run wrote it, and has not changed since.
  std::function<bool(const std::filesystem::path&)> is_output = [](const auto&) { return false; };
  /// The extensions, in lower case, by which images are picked from a folder.
  std::vector<std::string> image_extensions;
  /// The paths within a Zarr store of its images, if it has several. The store is the input's path.
  std::function<std::vector<std::string>(const Input&)> images_in_store = [](const Input&) {
    return std::vector<std::string>();
  };
};

/// A job and the files that it applies to: one item for each file that its first input matches. No
/// output is an input of any item, and no two outputs are the same file.
class Batch {
 public:
  /// The paths of one item.
  struct Item {
    FoundFile first_input;
    std::vector<std::string> other_inputs;
    JobTemplate::OutputPaths outputs;
    std::vector<Planes> planes;  ///< Each output's planes. Empty unless an output is split.
    std::shared_ptr<const RequestSandbox> sandbox;  ///< Confines the first input. May be null.
    /// The files of each `each` input, by the input's index.
    std::map<std::size_t, std::vector<std::string>> collections;

    const std::string& input(std::size_t index) const {
      return index == 0 ? first_input.path : other_inputs[index - 1];
    }
    bool has_split_output() const;
  };

  /// A file that an item writes.
  struct Written {
    std::filesystem::path path;  ///< With {page}, {t} and {z} filled in.
    std::string role;            ///< See role_of().
    bool has_world_file = false;
  };

  /// Finds the files. Throws ErrorKind::job if a pattern matches none, or if files would collide.
  Batch(JobTemplate job_template, const FileQueries& queries);

  /// Removes all items but those at `indices`, which are in ascending order.
  void keep_only(const std::vector<std::size_t>& indices);

  /// The number of items. Only keep_only() can make it 0.
  std::size_t size() const { return items_.size(); }
  Job job(std::size_t index) const;
  /// The path of an item's first input. Empty if the job has no input.
  const std::string& first_input(std::size_t index) const { return items_.at(index).input(0); }
  std::vector<Written> files_written(std::size_t index) const;

  const Resources& resources() const { return template_.job.resources; }
  Resources& resources() { return template_.job.resources; }
  const Portion& portion() const { return template_.job.portion; }
  Portion& portion() { return template_.job.portion; }
  const std::string& recipe() const { return template_.recipe; }
  /// The lists of inputs that were given as "@FILE".
  std::vector<std::filesystem::path> list_files() const;

 private:
  JobTemplate template_;
  std::vector<Item> items_;
};

using VisitWritten =
    std::function<void(const std::filesystem::path&, const Output&, std::string role)>;

/// Calls `visit` with each file that an item writes, the output that it belongs to, and its role.
void for_each_written(const JobTemplate& job_template, const Batch::Item& item,
                      const VisitWritten& visit);

}  // namespace millrace::job
