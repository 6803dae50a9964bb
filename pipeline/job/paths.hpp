#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "job/node.hpp"
#include "job/sandbox.hpp"

namespace millrace::job {

/// A path as the user wrote it, which may hold wildcards and placeholders such as {stem}.
struct PathTemplate {
  std::string text;
  std::filesystem::path folder;  ///< The folder that `text` is relative to.
  std::string place;
  std::shared_ptr<const RequestSandbox> sandbox;  ///< Null if the path may lead anywhere.

  /// Throws Forbidden if `path`, a file or folder that this template has expanded to, is outside
  /// the sandbox. Call this before reading `path`.
  void check_access(const std::filesystem::path& path) const {
    if (sandbox) {
      sandbox->check_input(path, place);
    }
  }
};

/// An input file that a path has matched. An item's first input gives placeholders their values.
struct FoundFile {
  std::string path;             ///< Empty for a job that has no input.
  std::string relative_folder;  ///< {rel}: the file's folder, relative to Pattern::prefix.
};

/// An input's path, with its placeholders filled in and its wildcards still to be matched.
struct Pattern {
  /// The text between two slashes.
  struct Component {
    std::string name;
    std::string glob;  ///< For fnmatch with FNM_NOESCAPE. Empty if `name` has no wildcard.
  };

  std::filesystem::path prefix;       ///< The path before the first component with a wildcard.
  std::vector<Component> components;  ///< The rest. Empty if the path has no wildcard.
};

/// Reads a path that is relative to `folder`, or to the sandbox's root if there is a sandbox.
PathTemplate read_path(const Node& node, const std::filesystem::path& folder,
                       const std::shared_ptr<const RequestSandbox>& sandbox);

/// Fills in the placeholders of an input's path. A component that exists on disk as written is
/// taken literally, and so is the text that replaces a placeholder.
Pattern fill_input_path(const PathTemplate& path, const FoundFile& first_input);
/// Fills in an output's path by the same rules, and splits the result as
/// Output::path_pieces says.
std::vector<std::string> fill_output_path(const PathTemplate& path, const FoundFile& first_input);

/// Throws ErrorKind::job for a URL or one of GDAL's virtual paths, which would otherwise be created
/// as local folders. `writable` says what the message offers instead.
void check_local_output(const std::string& path, std::string_view place,
                        std::string_view writable = "local files");

/// The extension in lower case, with its dot.
std::string lower_extension(const std::filesystem::path& path);

/// Whether the name ends in .ome.tif, .ome.tiff or .ome.zarr, in upper or lower case.
bool is_ome_name(const std::filesystem::path& path);

/// The value of {stem}: the name without its extension, and without any .ome before that.
std::filesystem::path stem_of(const std::filesystem::path& path);

/// Whether anything has this name, even a broken link.
bool name_exists(const std::filesystem::path& path);

/// Whether the path is a folder or a link to one.
bool is_folder(const std::filesystem::path& path);

/// Tells whether paths name the same file, which need not exist. It caches the real path of each
/// folder, so that a path costs about one system call.
class FileIdentities {
 public:
  /// The path with its folder resolved. A link in the last component is not followed.
  std::filesystem::path canonical_name(const std::filesystem::path& path);
  /// The canonical name at the end of a chain of symbolic links.
  std::filesystem::path link_target(const std::filesystem::path& path);
  /// A key that is equal for all paths to one file, whatever their spelling or links.
  std::string file_id(const std::filesystem::path& path);
  /// The keys of the Zarr stores that a path lies in, or will lie in.
  std::vector<std::string> stores_around(const std::filesystem::path& path);

 private:
  std::unordered_map<std::string, std::vector<std::string>> stores_by_folder_;
  std::unordered_map<std::string, std::string> real_folders_;
};

}  // namespace millrace::job
