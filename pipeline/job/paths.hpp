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

/// A path as it was written.
struct PathText {
  std::string text;
  std::filesystem::path folder;  ///< What it is relative to.
  std::string place;
  std::shared_ptr<const RequestSandbox> sandbox;  ///< Null if it may lead anywhere.

  /// For each file or folder that it comes to stand for, before that is read or written.
  void check_reach(const std::filesystem::path& path) const {
    if (sandbox) {
      sandbox->check(path, place);
    }
  }
};

/// An item's first input, which is what templates stand for.
struct Origin {
  std::string path;  ///< Empty if there is none.
  std::string rel;   ///< Its folder below the fixed part of the glob that found it.
};

/// An input's path, with its templates filled in.
struct Pattern {
  /// One name of a path.
  struct Part {
    std::string name;
    std::string glob;  ///< For fnmatch, with FNM_NOESCAPE. Empty if it has no wildcard.
  };

  std::filesystem::path fixed;  ///< All that comes before the first wildcard.
  std::vector<Part> parts;      ///< Empty if the path is no pattern.
};

/// With a sandbox, it is relative to the root and not to `folder`.
PathText read_path(const Node& node, const std::filesystem::path& folder,
                   const std::shared_ptr<const RequestSandbox>& sandbox);

/// Both take any part of the path that exists as it stands, and find no wildcard or template in
/// what they have filled in.
Pattern fill_input_path(const PathText& path, const Origin& origin);
/// The text around each {page}, so one piece if there is none.
std::vector<std::string> fill_output_path(const PathText& path, const Origin& origin);

/// Throws ErrorKind::job for a URL or one of GDAL's virtual paths, which would become local
/// folders.
void check_local_output(const std::string& path, std::string_view place);

/// With its dot, in lower case.
std::string lower_extension(const std::filesystem::path& path);

/// Whether the name ends in .ome.tif or .ome.tiff, in any case.
bool is_ome_name(const std::filesystem::path& path);

/// Whether anything has this name, if only a broken link.
bool name_exists(const std::filesystem::path& path);

/// Through any link.
bool is_folder(const std::filesystem::path& path);

/// Gives paths keys by which they can be compared. The files need not exist. It remembers each
/// folder, so that a path costs about one system call.
class FileIdentities {
 public:
  /// The same for every spelling of one name in one folder. A link differs from its target.
  std::filesystem::path canonical_name(const std::filesystem::path& path);
  /// The name that a chain of symbolic links ends at.
  std::filesystem::path link_target(const std::filesystem::path& path);
  /// The same for all paths that lead to one file, by any spelling or link.
  std::string file_id(const std::filesystem::path& path);

 private:
  std::unordered_map<std::string, std::string> real_folders_;
};

}  // namespace millrace::job
