#pragma once

#include <filesystem>

#include "job/node.hpp"

namespace millrace::job {

/// What turns a path as written into one that can be opened.
struct PathBase {
  std::filesystem::path folder;       ///< What the path is relative to.
  std::filesystem::path first_input;  ///< What its templates stand for; empty if there is none.
};

/// Both fill in {stem}, {name} and {dir}, but take any part of the path that exists as it stands.
std::filesystem::path read_input_path(const Node& node, const PathBase& base);
std::filesystem::path read_output_path(const Node& node, const PathBase& base);

/// Whether the name ends in .ome.tif or .ome.tiff, in any case.
bool is_ome_name(const std::filesystem::path& path);

/// Whether two paths lead to one file, by any spelling or link. The file need not exist.
bool same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// Whether anything has this name, if only a broken link.
bool name_exists(const std::filesystem::path& path);

}  // namespace millrace::job
