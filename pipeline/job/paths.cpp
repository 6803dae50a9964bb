#include "job/paths.hpp"

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>
#include <system_error>

#include "job/values.hpp"

namespace millrace::job {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_path_bytes = 4096;

std::string template_value(std::string_view name, const Node& node, const fs::path& input) {
  if (name == "rel" || name == "page") {
    refuse_unsupported(node.place, fmt::format("{{{}}} in a path", name));
  }
  if (name != "stem" && name != "name" && name != "dir") {
    refuse(node.place, "{} holds {{{}}}, but a path may hold only {{stem}}, {{name}} and {{dir}}",
           in_quotes(node.text), name);
  }
  if (input.empty()) {
    refuse(node.place, "{} needs the {} of an earlier input, and there is none; write it out",
           in_quotes(node.text), name);
  }
  if (name == "dir") {
    return fs::absolute(input).parent_path();
  }
  if (name == "name") {
    return input.filename();
  }
  return is_ome_name(input) ? input.stem().stem() : input.stem();
}

/// Braces around anything but a name are part of the file's name.
std::string fill_templates(std::string_view part, const Node& node, const fs::path& input) {
  std::string filled;
  while (!part.empty()) {
    const std::size_t length = part.starts_with('{') ? name_length(part.substr(1)) : 0;
    if (length > 0 && part.substr(1 + length).starts_with('}')) {
      filled += template_value(part.substr(1, length), node, input);
      part.remove_prefix(length + 2);
    } else {
      filled += part.front();
      part.remove_prefix(1);
    }
  }
  return filled;
}

bool has_wildcard(std::string_view part) {
  return part.find_first_of("*?") != std::string_view::npos ||
         part.find(']', part.find('[')) != std::string_view::npos;
}

struct Resolved {
  fs::path path;
  bool is_pattern = false;
};

/// Goes folder by folder, so that one that exists may have any name.
Resolved resolve_path(const Node& node, const PathBase& base) {
  if (node.is_map()) {
    refuse(node.place, "{} must be a path, not a map; put a path that starts with {{ in quotes",
           node.key);
  }
  if (node.text.empty() || node.text.size() > max_path_bytes ||
      node.text.find('\0') != std::string::npos) {
    refuse_value(node, "the name of a file");
  }
  std::string done;
  bool is_pattern = false;
  for (std::string_view rest = node.text; !rest.empty();) {
    const std::string part(rest.substr(0, rest.find('/', 1)));
    rest.remove_prefix(part.size());
    if (name_exists(base.folder / (done + part))) {
      done += part;
    } else {
      done += fill_templates(part, node, base.first_input);
      is_pattern = is_pattern || (has_wildcard(part) && !name_exists(base.folder / done));
    }
  }
  return {base.folder / done, is_pattern};
}

/// With links and dots resolved as far as they can be.
fs::path real_path(const fs::path& path) {
  std::error_code problem;
  const fs::path absolute = fs::absolute(path, problem);
  // Removing "missing/.." can uncover more links, which the second round resolves.
  const fs::path real = fs::weakly_canonical(fs::weakly_canonical(absolute, problem), problem);
  return real.empty() ? absolute.lexically_normal() : real;
}

}  // namespace

fs::path read_input_path(const Node& node, const PathBase& base) {
  Resolved resolved = resolve_path(node, base);
  if (resolved.is_pattern) {
    refuse(node.place, "no file is named {}, and patterns are not supported in this version",
           in_quotes(node.text));
  }
  return std::move(resolved.path);
}

fs::path read_output_path(const Node& node, const PathBase& base) {
  fs::path path = resolve_path(node, base).path;
  if (node.text.ends_with('/')) {
    return path / template_value("name", node, base.first_input);
  }
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    refuse(node.place, "{} is a folder; name a file, or end it with / to keep the input's name",
           in_quotes(node.text));
  }
  return path;
}

bool is_ome_name(const fs::path& path) {
  std::string name = path.filename();
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name.ends_with(".ome.tif") || name.ends_with(".ome.tiff");
}

bool same_file(const fs::path& a, const fs::path& b) {
  const fs::path real_a = real_path(a);
  const fs::path real_b = real_path(b);
  std::error_code ignored;
  return real_a == real_b || fs::equivalent(real_a, real_b, ignored);
}

bool name_exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

}  // namespace millrace::job
