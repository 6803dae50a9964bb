#pragma once

#include <string>
#include <string_view>

// The paths of inputs that are not local files.
namespace millrace {

/// Whether the path is a URL whose scheme GDAL knows, or one of GDAL's virtual paths.
bool is_url(std::string_view path);

/// The path that GDAL's virtual file systems know a URL by. Any other path is returned as it is.
std::string virtual_path_of(std::string_view path);

/// A path as messages and reports show it. A URL loses its credentials and its query.
std::string shown_path(std::string_view path);

/// A URL up to its query.
std::string_view without_query(std::string_view url);

}  // namespace millrace
