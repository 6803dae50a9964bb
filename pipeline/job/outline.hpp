#pragma once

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

}  // namespace millrace::job
