#include "job/paths.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <system_error>

#include "core/text.hpp"
#include "core/url.hpp"
#include "core/zarr_store.hpp"
#include "job/node.hpp"

namespace millrace::job {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_path_bytes = 4096;
/// Stands for the braces of {page}, {t} and {z} while a path is filled in. No real path holds a
/// zero byte.
constexpr char plane_mark = '\0';

std::vector<std::string> split_at(char separator, std::string_view text) {
  std::vector<std::string> pieces(1);
  for (const char character : text) {
    if (character == separator) {
      pieces.emplace_back();
    } else {
      pieces.back() += character;
    }
  }
  return pieces;
}

bool has_wildcard(std::string_view component) {
  return component.find_first_of("*?") != std::string_view::npos ||
         component.find(']', component.find('[')) != std::string_view::npos;
}

/// A glob that matches exactly `text`.
std::string escape_glob(std::string_view text) {
  std::string glob;
  for (const char character : text) {
    const bool is_special = character == '*' || character == '?' || character == '[';
    glob += is_special ? std::string{'[', character, ']'} : std::string{character};
  }
  return glob;
}

void check_output(const std::string& path, std::string_view place) {
  if (!is_writable_url(path)) {
    check_local_output(path, place, "local files and s3:// URLs");
  } else if (without_query(path) != path) {
    refuse({place}, "{} has a query, which an output cannot have", in_quotes(path));
  }
}

/// Fills in the placeholders of a path one component at a time, so that an existing file or folder
/// may have braces or wildcards in its name.
class PathFiller {
 public:
  enum class Role { input, output };

  PathFiller(const PathTemplate& path, const FoundFile& first_input, Role role)
      : path_(path), first_input_(first_input), role_(role) {}

  Pattern pattern() const {
    const bool is_remote =
        is_url(path_.text) || (path_.text.starts_with("{dir}") && is_url(first_input_.path));
    return is_remote ? Pattern{url()} : local_pattern();
  }

  /// The value of the placeholder {name}. Empty if the braces belong to a file's name.
  std::optional<std::string> value_of(std::string_view name) const {
    if ((name == "page" || name == "t" || name == "z") && role_ == Role::output) {
      return plane_mark + std::string(name) + plane_mark;
    }
    if (name != "stem" && name != "name" && name != "dir" && name != "rel") {
      if (role_ == Role::input && first_input_.path.empty()) {
        return std::nullopt;
      }
      refuse({path_.place},
             "{} holds {{{}}}, but a path may hold only {{stem}}, {{name}}, {{dir}}, {{rel}} and, "
             "in an output, {{page}}, {{t}} and {{z}}",
             in_quotes(path_.text), name);
    }
    if (first_input_.path.empty()) {
      refuse({path_.place}, "{} needs the {} of an earlier input, and there is none; write it out",
             in_quotes(path_.text), name);
    }
    const bool is_remote = is_url(first_input_.path);
    const fs::path input = is_remote ? without_query(first_input_.path) : first_input_.path;
    if (name == "stem") {
      return stem_of(input);
    }
    if (name == "dir") {
      return (is_remote ? input : fs::absolute(input)).parent_path();
    }
    return name == "name" ? input.filename().string() : first_input_.relative_folder;
  }

 private:
  bool exists(const std::string& text) const {
    return text.find(plane_mark) == std::string::npos && name_exists(path_.folder / text);
  }

  Pattern local_pattern() const {
    std::string prefix;
    std::vector<Pattern::Component> components;
    for (std::string_view rest = path_.text; !rest.empty();) {
      const std::string written(rest.substr(0, rest.find('/', 1)));
      rest.remove_prefix(written.size());
      const bool in_prefix = components.empty();
      const bool is_plain = written.find_first_of("{*?[") == std::string::npos;
      const Pattern::Component component = is_plain || (in_prefix && exists(prefix + written))
                                               ? Pattern::Component{written}
                                               : fill(written);
      if (in_prefix && (component.glob.empty() || exists(prefix + component.name))) {
        // An empty {rel} must not leave a path that starts at the root.
        const bool vanishes =
            written != component.name && (component.name.empty() || component.name == "/");
        prefix += vanishes ? std::string(component.name.empty() ? "." : "") : component.name;
      } else {
        prefix += in_prefix && prefix.empty() && component.name.starts_with('/') ? "/" : "";
        append_components(component, components);
      }
    }
    return {path_.folder / prefix, components};
  }

  std::string url() const {
    std::string filled = fill(path_.text).name;
    if (role_ == Role::output) {
      check_output(filled, path_.place);
      // An empty {rel} leaves two slashes, which an object's key would keep.
      const auto are_slashes = [](char one, char next) { return one == '/' && next == '/'; };
      const auto bucket = filled.begin() + std::ssize(std::string_view("s3://"));
      filled.erase(std::unique(bucket, filled.end(), are_slashes), filled.end());
    }
    if (without_query(path_.text).find('*') != std::string_view::npos) {
      refuse({path_.place}, "{} has a wildcard, which a URL cannot have; give a list of URLs",
             in_quotes(filled));
    }
    return filled;
  }

  /// Fills in one component. Braces around anything but a name are taken literally.
  Pattern::Component fill(std::string_view written) const {
    const bool is_glob = role_ == Role::input && has_wildcard(written);
    Pattern::Component component;
    while (!written.empty()) {
      const std::size_t length = written.starts_with('{') ? name_length(written.substr(1)) : 0;
      const bool is_placeholder = length > 0 && written.substr(1 + length).starts_with('}');
      const auto value = is_placeholder ? value_of(written.substr(1, length)) : std::nullopt;
      component.name += value ? *value : written.substr(0, 1);
      if (is_glob) {
        component.glob += value ? escape_glob(*value) : written.substr(0, 1);
      }
      written.remove_prefix(value ? length + 2 : 1);
    }
    return component;
  }

  /// Splits a filled component at slashes: a placeholder's value may hold several folders, or none.
  static void append_components(const Pattern::Component& component,
                                std::vector<Pattern::Component>& components) {
    const std::vector<std::string> names = split_at('/', component.name);
    std::vector<std::string> globs = split_at('/', component.glob);
    globs.resize(names.size());
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (!names[index].empty()) {
        components.push_back({names[index], globs[index]});
      }
    }
  }

  const PathTemplate& path_;
  const FoundFile& first_input_;
  Role role_;
};

/// Resolves links and dots as far as the path exists.
fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path.empty() ? "." : path, error);
  // Removing "missing/.." can uncover more links, which the second round resolves.
  const fs::path real = fs::weakly_canonical(fs::weakly_canonical(absolute, error), error);
  return real.empty() ? absolute.lexically_normal() : real;
}

}  // namespace

PathTemplate read_path(const Node& node, const fs::path& folder,
                       const std::shared_ptr<const RequestSandbox>& sandbox) {
  if (node.is_map()) {
    refuse(node.place, "{} must be a path, not a map; put a path that starts with {{ in quotes",
           node.key);
  }
  if (node.text.empty() || node.text.size() > max_path_bytes ||
      node.text.find('\0') != std::string::npos) {
    refuse_value(node, "the name of a file");
  }
  // A shell completes the name of a store with a slash.
  const std::string unslashed = node.text.substr(0, node.text.find_last_not_of('/') + 1);
  return {has_zarr_name(unslashed) ? unslashed : node.text,
          sandbox || is_url(node.text) ? "" : folder, node.place.text(), sandbox};
}

Pattern fill_input_path(const PathTemplate& path, const FoundFile& first_input) {
  Pattern pattern = name_exists(path.folder / path.text)
                        ? Pattern{path.folder / path.text}
                        : PathFiller(path, first_input, PathFiller::Role::input).pattern();
  path.check_access(pattern.prefix);
  return pattern;
}

std::vector<std::string> fill_output_path(const PathTemplate& path, const FoundFile& first_input) {
  check_output(path.text, path.place);
  const PathFiller filler(path, first_input, PathFiller::Role::output);
  fs::path filled = filler.pattern().prefix;
  if (path.text.ends_with('/')) {
    filled /= filler.value_of("name").value_or("");
  }
  return split_at(plane_mark, filled.native());
}

void check_local_output(const std::string& path, std::string_view place,
                        std::string_view writable) {
  const std::string first_name = path.substr(0, path.find('/', 1));
  const std::string_view rest = std::string_view(path).substr(first_name.size());
  const bool has_scheme = first_name.ends_with(':') && !first_name.starts_with('/');
  // Path libraries turn the two slashes after a scheme into one.
  constexpr auto usual_schemes = std::to_array<std::string_view>(
      {"az:", "file:", "ftp:", "gs:", "http:", "https:", "s3:", "sftp:"});
  const bool is_url = has_scheme && (rest.starts_with("//") ||
                                     std::ranges::count(usual_schemes, lower_case(first_name)) > 0);
  if (is_url || (first_name.starts_with("/vsi") && !rest.empty() && !is_folder(first_name))) {
    refuse({place}, "{} is {}, but only {} can be written; write one and then upload it",
           in_quotes(path), is_url ? "a URL" : "one of GDAL's virtual paths", writable);
  }
}

std::string lower_extension(const fs::path& path) {
  return lower_case(path.extension());
}

bool is_ome_name(const fs::path& path) {
  const std::string extension = lower_extension(path);
  return (extension == ".tif" || extension == ".tiff" || extension == ".zarr") &&
         lower_extension(path.stem()) == ".ome";
}

fs::path stem_of(const fs::path& path) {
  return is_ome_name(path) ? path.stem().stem() : path.stem();
}

bool name_exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

fs::path FileIdentities::canonical_name(const fs::path& path) {
  const auto [folder, is_new] = real_folders_.try_emplace(path.parent_path());
  if (is_new) {
    folder->second = real_path(folder->first);
  }
  return folder->second / path.filename();
}

fs::path FileIdentities::link_target(const fs::path& path) {
  constexpr int max_links = 40;
  fs::path name = canonical_name(path);
  for (int links = 0; links < max_links; ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(name, not_a_link);
    if (not_a_link) {
      break;
    }
    name = canonical_name(name.parent_path() / next);
  }
  return name;
}

std::vector<std::string> FileIdentities::stores_around(const fs::path& path) {
  if (is_url(path.native())) {
    return {};
  }
  const auto [stores, is_new] = stores_by_folder_.try_emplace(link_target(path).parent_path());
  for (fs::path folder = stores->first; is_new && folder.has_relative_path();
       folder = folder.parent_path()) {
    if (has_zarr_name(folder) || zarr_document_in(folder)) {
      stores->second.push_back(file_id(folder));
    }
  }
  return stores->second;
}

std::string FileIdentities::file_id(const fs::path& path) {
  if (is_url(path.native())) {
    return virtual_path_of(path.native());
  }
  if (struct stat status{}; stat(canonical_name(path).c_str(), &status) == 0) {
    return fmt::format("{:x}:{:x}", status.st_dev, status.st_ino);
  }
  return link_target(path);
}

}  // namespace millrace::job
