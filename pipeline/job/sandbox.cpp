#include "job/sandbox.hpp"

#include <iterator>
#include <system_error>
#include "core/units.hpp"

namespace millrace::job {
namespace {

namespace fs = std::filesystem;

constexpr int most_followed_links = 40;

/// Where one more name leads from a path that holds no link. A missing name is taken for a folder,
/// since a run would make it. Empty for a loop of links.
fs::path step_from(const fs::path& here, const fs::path& name, int& links) {
  if (name == "..") {
    return here.parent_path();
  }
  if (here.empty() || name.empty() || name == ".") {
    return here;
  }
  std::error_code is_no_link;
  const fs::path target = fs::read_symlink(here / name, is_no_link);
  if (is_no_link) {
    return here / name;
  }
  fs::path reached = ++links > most_followed_links ? fs::path() : here;
  for (const fs::path& part : target) {
    reached = step_from(reached, part, links);
  }
  return reached;
}

}  // namespace

void check_served_size(std::size_t files, std::size_t path_bytes, std::string_view place) {
  constexpr std::size_t most_files = 100'000;
  constexpr std::size_t most_path_bytes = 32 * mib;
  if (files > most_files || path_bytes > most_path_bytes) {
    throw TooLarge(fmt::format(
        "{}: a server's job may have at most {} files, with {} of paths; submit a part at a time",
        place, most_files, format_bytes(most_path_bytes)));
  }
}

void RequestSandbox::check(const fs::path& path, std::string_view place) const {
  const auto forbid = [&](std::string_view problem) {
    throw Forbidden(fmt::format("{}: {} {}", place, in_quotes(path.native()), problem));
  };
  const fs::path whole = root / path;
  const bool is_own = !own_folder.empty() && lies_in(whole, own_folder);
  const fs::path& top = is_own ? own_folder : root;
  if (!lies_in(whole, top)) {
    forbid("is outside the server's root; give a path relative to that");
  }
  fs::path here = top;
  int links = 0;
  for (auto name = std::next(whole.begin(), std::distance(top.begin(), top.end()));
       name != whole.end(); ++name) {
    here = step_from(here, *name, links);
    if (!lies_in(here, top)) {
      forbid(*name == ".." ? "leaves the server's root" : "leaves the server's root by a link");
    }
    if (!is_own && hides(here)) {
      forbid("is among the server's own files");
    }
  }
}

}  // namespace millrace::job
