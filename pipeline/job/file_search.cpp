#include "job/file_search.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <clocale>
#include <fstream>
#include <optional>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>

#include "core/text.hpp"

namespace millrace::job {
namespace {

namespace fs = std::filesystem;

/// Some of these cannot be read. They are here to be refused by name, not passed over in silence.
constexpr auto image_extensions = std::to_array<std::string_view>(
    {".tif",  ".tiff", ".btf",  ".tf8",     ".qptiff", ".svs", ".ndpi", ".scn", ".mrxs",
     ".bif",  ".vms",  ".vmu",  ".svslide", ".png",    ".jpg", ".jpeg", ".jpe", ".jfif",
     ".webp", ".gif",  ".heic", ".heif",    ".avif",   ".jp2", ".j2k",  ".pbm", ".pgm",
     ".ppm",  ".pnm",  ".pfm",  ".bmp",     ".jxl",    ".exr"});

bool has_image_extension(const fs::path& name) {
  return std::ranges::count(image_extensions, lower_extension(name)) > 0;
}

/// In UTF-8 whatever the program's locale, so that `?` matches a letter with an accent.
bool glob_matches(const std::string& glob, const std::string& name) {
  static auto* const utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  auto* const before = uselocale(utf8);
  const bool matches = fnmatch(glob.c_str(), name.c_str(), FNM_NOESCAPE | FNM_PERIOD) == 0;
  uselocale(before);
  return matches;
}

/// The longest run of a glob that every match holds. Looking for it is far quicker than fnmatch.
std::string_view longest_plain_run(std::string_view glob) {
  std::string_view longest;
  for (std::string_view rest = glob.substr(0, glob.find('[')); !rest.empty();) {
    const std::string_view run = rest.substr(0, rest.find_first_of("*?"));
    longest = run.size() > longest.size() ? run : longest;
    rest.remove_prefix(std::min(run.size() + 1, rest.size()));
  }
  return longest;
}

fs::path below(const fs::path& folder, const std::string& rel) {
  return rel.empty() ? folder : folder / rel;
}

bool is_hidden(const fs::path& found, const PathText& path) {
  return path.sandbox && path.sandbox->hides(found);
}

void check_count(std::size_t count, const PathText& path) {
  if (path.sandbox) {
    check_served_size(count, count * path.text.size(), path.place);
  }
  if (count > max_items) {
    refuse({path.place}, "the pattern matches more than {} names; run a part of them at a time",
           max_items);
  }
}

/// Reads up to the next LF, CR or CR LF. Empty at the end of the stream.
std::optional<std::string> read_list_line(std::istream& stream, const Place& place) {
  constexpr std::size_t longest_line_bytes = 8192;
  std::string line;
  for (char letter = 0; stream.get(letter);) {
    if (letter == '\r' && stream.peek() == '\n') {
      stream.ignore();
    }
    if (letter == '\r' || letter == '\n') {
      return line;
    }
    if (line.size() == longest_line_bytes) {
      refuse(place, "the line is too long for a path; give one path a line");
    }
    line += letter;
  }
  return line.empty() ? std::nullopt : std::optional(line);
}

}  // namespace

std::vector<Origin> FileSearch::matches(const Pattern& pattern, const PathText& path,
                                        bool wants_images) {
  std::vector<Pattern::Part> parts = pattern.parts;
  if (parts.back().glob == "**") {
    parts.push_back({"*", "*"});
  }
  std::vector<std::string> folders{""};
  for (std::size_t depth = 0; depth + 1 < parts.size(); ++depth) {
    if (parts[depth].glob == "**") {
      folders = with_all_below(pattern.fixed, std::move(folders));
      continue;
    }
    for (const std::string& rel : std::exchange(folders, {})) {
      for (const std::string& name : names_in(below(pattern.fixed, rel), parts[depth], true)) {
        if (const fs::path folder = pattern.fixed / rel / name; !is_hidden(folder, path)) {
          path.check_reach(folder);
          folders.push_back(fs::path(rel) / name);
        }
      }
      check_count(folders.size(), path);
    }
  }
  std::vector<Origin> found;
  for (const std::string& rel : folders) {
    const fs::path folder = below(pattern.fixed, rel);
    for (const std::string& name : names_in(folder, parts.back(), false)) {
      if (!is_hidden(folder / name, path) && (!wants_images || has_image_extension(name))) {
        path.check_reach(folder / name);
        found.push_back({folder / name, rel});
      }
    }
    check_count(found.size(), path);
  }
  std::ranges::sort(found, {}, &Origin::path);
  return found;
}

std::vector<Origin> FileSearch::images_in(Pattern folders, const PathText& path) {
  folders.parts.push_back({"*", "*"});
  return matches(folders, path, true);
}

const std::vector<FileSearch::Entry>& FileSearch::entries_of(const fs::path& folder) {
  const auto [listing, is_new] = listings_.try_emplace(folder);
  std::vector<Entry>& entries = listing->second;
  if (is_new) {
    std::error_code ignored;
    for (const fs::directory_entry& entry :
         fs::directory_iterator(folder.empty() ? "." : folder, ignored)) {
      entries.push_back(
          {entry.path().filename(), entry.is_directory(ignored), entry.is_symlink(ignored)});
    }
    std::ranges::sort(entries, {}, &Entry::name);
  }
  return entries;
}

std::vector<std::string> FileSearch::names_in(const fs::path& folder, const Pattern::Part& part,
                                              bool wants_folders) {
  std::vector<std::string> names;
  if (name_exists(folder / part.name)) {
    names.assign(is_folder(folder / part.name) == wants_folders ? 1 : 0, part.name);
  } else if (!part.glob.empty()) {
    // Every item of a batch may look into one large folder, so few names should reach fnmatch.
    const std::string start = part.glob.substr(0, part.glob.find_first_of("*?["));
    const std::string_view run = longest_plain_run(part.glob);
    const std::vector<Entry>& entries = entries_of(folder);
    for (auto entry = std::ranges::lower_bound(entries, start, {}, &Entry::name);
         entry != entries.end() && entry->name.starts_with(start); ++entry) {
      if (entry->is_folder == wants_folders && entry->name.find(run) != std::string::npos &&
          glob_matches(part.glob, entry->name)) {
        names.push_back(entry->name);
      }
    }
  }
  return names;
}

std::vector<std::string> FileSearch::with_all_below(const fs::path& root,
                                                    std::vector<std::string> folders) {
  std::set<std::string> seen(folders.begin(), folders.end());
  for (std::size_t index = 0; index < folders.size(); ++index) {
    const fs::path rel = folders[index];
    for (const Entry& entry : entries_of(below(root, rel))) {
      if (entry.is_folder && !entry.is_link && !entry.name.starts_with('.') &&
          seen.insert(rel / entry.name).second) {
        folders.push_back(rel / entry.name);
      }
    }
  }
  return folders;
}

fs::path list_file_of(const PathText& path) {
  // A folder's name may start with @ too.
  const std::string first_name = path.text.substr(0, path.text.find('/'));
  const bool is_list =
      path.text.size() > 1 && path.text.starts_with('@') && !name_exists(path.folder / first_name);
  return is_list ? path.folder / path.text.substr(1) : fs::path();
}

void read_list_file(const PathText& list, const std::function<void(const PathText&)>& take) {
  const std::string label = list_file_of(list);
  list.check_reach(label);
  const CheckedPath checked(label, list.sandbox.get());
  if (std::error_code missing; list.sandbox && fs::is_other(checked.path(), missing)) {
    refuse({list.place}, "the list {} is a device or a pipe, which may never end",
           in_quotes(label));
  }
  std::ifstream stream(checked.path(), std::ios::binary);
  for (int number = 1; const auto text = read_list_line(stream, {label, number}); ++number) {
    std::string_view line = without_byte_order_mark(*text);
    if (line.find('\0') != std::string_view::npos) {
      refuse({label, number},
             "the list holds a zero byte, as UTF-16 text or the output of 'find -print0' does; "
             "give one path a line, in UTF-8");
    }
    const std::string_view bare = line.substr(0, line.find_last_not_of(" \t") + 1);
    if (!bare.empty()) {
      line = bare == line || name_exists(list.folder / line) ? line : bare;
      take(read_path(Node::scalar({label, number}, "a line", std::string(line)), list.folder,
                     list.sandbox));
    }
  }
  if (!stream.is_open() || stream.bad()) {
    refuse({list.place}, "cannot read the list {}: {}", in_quotes(label),
           checked.error() ? checked.error().message() : std::generic_category().message(errno));
  }
}

}  // namespace millrace::job
