#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "job/paths.hpp"

namespace millrace::job {

constexpr std::size_t max_items = 4'000'000;

/// Finds files. It reads each folder once, however many patterns look into it. Wildcards pass over
/// hidden names and folders that cannot be read, and `**` follows no link.
class FileSearch {
 public:
  /// The files that a pattern matches, sorted by their bytes. `path` is what it was made from.
  std::vector<Origin> matches(const Pattern& pattern, const PathText& path,
                              bool wants_images = false);
  /// The files with an image's extension in the folders that a pattern matches, sorted likewise.
  std::vector<Origin> images_in(Pattern folders, const PathText& path);

 private:
  struct Entry {
    std::string name;
    bool is_folder = false;
    bool is_link = false;
  };

  /// Sorted by name.
  const std::vector<Entry>& entries_of(const std::filesystem::path& folder);
  /// The names in a folder that match: those of folders, or else those of all other files.
  std::vector<std::string> names_in(const std::filesystem::path& folder, const Pattern::Part& part,
                                    bool wants_folders);
  std::vector<std::string> with_all_below(const std::filesystem::path& root,
                                          std::vector<std::string> folders);

  std::map<std::string, std::vector<Entry>> listings_;
};

/// The file that "@FILE" names. Empty for any other path, and for one that exists.
std::filesystem::path list_file_of(const PathText& path);

/// Calls `take` with each line of "@FILE" that is not empty. A line ends in LF, CR or both.
void read_list_file(const PathText& list, const std::function<void(const PathText&)>& take);

}  // namespace millrace::job
