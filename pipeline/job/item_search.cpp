#include "job/item_search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/url.hpp"
#include "core/zarr_store.hpp"
#include "job/file_search.hpp"
#include "job/paths.hpp"

namespace millrace::job {
namespace {

namespace fs = std::filesystem;

/// Marks the items whose input is really an output of an earlier run. `overwrites[i]` lists the
/// items whose inputs item i would overwrite. A marked item does not run, so it overwrites nothing.
std::vector<bool> earlier_outputs(const std::vector<std::vector<std::size_t>>& overwrites) {
  std::vector<std::size_t> writers(overwrites.size());
  for (const std::size_t item : overwrites | std::views::join) {
    ++writers[item];
  }
  std::vector<std::size_t> running;
  for (std::size_t item = 0; item < overwrites.size(); ++item) {
    if (writers[item] == 0) {
      running.push_back(item);
    }
  }
  std::vector<bool> is_output(overwrites.size());
  for (std::size_t next = 0; next < running.size(); ++next) {
    for (const std::size_t output : overwrites[running[next]]) {
      if (!is_output[output]) {
        is_output[output] = true;
        std::ranges::copy_if(overwrites[output], std::back_inserter(running),
                             [&](std::size_t item) { return --writers[item] == 0; });
      }
    }
  }
  return is_output;
}

/// Whether all of a job's paths only stand in for the caller's images.
bool has_no_file(const Job& job) {
  return job.array_output() != nullptr &&
         std::ranges::all_of(job.inputs, [](const Input& input) { return !!input.callers_image; });
}

class ItemFinder {
 public:
  ItemFinder(const JobTemplate& job_template, const FileQueries& queries)
      : template_(job_template), queries_(queries) {}

  std::vector<Batch::Item> find() && {
    if (template_.inputs.empty()) {
      return {{.outputs = template_.output_paths_for({})}};
    }
    if (has_no_file(template_.job)) {
      Batch::Item item{.first_input = {template_.inputs.front().front().text},
                       .outputs = template_.output_paths_for({})};
      for (const std::vector<PathTemplate>& paths : template_.inputs | std::views::drop(1)) {
        item.other_inputs.push_back(paths.front().text);
      }
      return {item};
    }
    if (template_.job.inputs.front().is_each) {
      add_collection_item();
    } else {
      for (const PathTemplate& path : template_.inputs.front()) {
        for_each_pattern(path, {}, [&](const auto&... found) { add_items(found...); });
      }
      guess_planes();
      leave_out_own_outputs();
    }
    for (std::size_t index = 0; index < items_.size() && template_.inputs.size() > 1; ++index) {
      std::ranges::move(names_written(items_[index]),
                        std::inserter(written_names_, written_names_.end()));
    }
    for (std::size_t input = 1; input < template_.inputs.size(); ++input) {
      for (Batch::Item& item : items_) {
        if (template_.job.inputs[input].is_each) {
          item.collections[input] = collection_of(input, item.first_input);
          item.other_inputs.push_back(item.collections[input].front());
          continue;
        }
        item.other_inputs.push_back(only_match(template_.inputs[input].front(), item.first_input));
        count_path(item.other_inputs.back());
      }
    }
    return std::move(items_);
  }

 private:
  /// The range of items that one glob or folder matched.
  struct MatchRange {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  /// Calls `visit` with the pattern of a path, or with that of each line if the path is "@FILE".
  static void for_each_pattern(
      const PathTemplate& path, const FoundFile& first_input,
      const std::function<void(const PathTemplate&, const Pattern&)>& visit) {
    if (list_file_path(path).empty()) {
      visit(path, fill_input_path(path, first_input));
      return;
    }
    bool is_empty = true;
    read_list_file(path, [&](const PathTemplate& line) {
      // In a list, brackets alone do not make a glob, so a missing file cannot match other files.
      const bool is_glob = line.text.find_first_of("*?") != std::string::npos && !is_url(line.text);
      line.check_access(line.folder / line.text);
      visit(line, is_glob ? fill_input_path(line, first_input) : Pattern{line.folder / line.text});
      is_empty = false;
    });
    if (is_empty) {
      refuse({path.place}, "the list {} names no file", in_quotes(list_file_path(path).string()));
    }
  }

  /// The files of an `each` input. Those of one glob are in natural order, with 9 before 10.
  std::vector<std::string> collection_of(std::size_t input, const FoundFile& first_input) {
    std::vector<std::string> files;
    for (const PathTemplate& each : template_.inputs[input]) {
      for_each_pattern(each, first_input, [&](const PathTemplate& path, const Pattern& pattern) {
        std::vector<FoundFile> found = names_one_file(pattern)
                                           ? std::vector{FoundFile{pattern.prefix}}
                                           : matches_of(path, pattern);
        std::ranges::sort(found, [](const FoundFile& a, const FoundFile& b) {
          return strverscmp(a.path.c_str(), b.path.c_str()) < 0;
        });
        for (FoundFile& file : found) {
          count_path(files.emplace_back(std::move(file.path)));
        }
      });
    }
    leave_out_written(files);
    return files;
  }

  /// Drops the files that this job has written in an earlier run, unless they are all there is.
  void leave_out_written(std::vector<std::string>& files) {
    std::vector<std::string> kept;
    std::ranges::copy_if(files, std::back_inserter(kept), [&](const std::string& file) {
      return !written_names_.contains(identities_.canonical_name(file)) ||
             !queries_.is_output(file);
    });
    if (!kept.empty()) {
      files = std::move(kept);
    }
  }

  /// A job whose first input is `each` has one item.
  void add_collection_item() {
    std::vector<std::string> files = collection_of(0, {});
    add_item({files.front()}, template_.inputs.front().front());
    std::ranges::move(names_written(items_.front()),
                      std::inserter(written_names_, written_names_.end()));
    leave_out_written(files);
    items_.front().first_input = {files.front()};
    items_.front().collections[0] = std::move(files);
  }

  void add_item(FoundFile first_input, const PathTemplate& path) {
    JobTemplate::OutputPaths outputs = template_.output_paths_for(first_input);
    items_.push_back({.first_input = std::move(first_input),
                      .outputs = std::move(outputs),
                      .sandbox = path.sandbox});
    count_path(items_.back().first_input.path);
    for (const std::string& piece : items_.back().outputs | std::views::join) {
      count_path(piece);
    }
  }

  /// Adds a path to the total that a server limits.
  void count_path(const std::string& path) {
    if (const PathTemplate& output = template_.outputs.front().path; output.sandbox) {
      path_bytes_ += sizeof(std::string) + path.size();
      check_server_limits(items_.size(), path_bytes_, output.place);
    }
  }

  static bool names_one_file(const Pattern& pattern) {
    return pattern.components.empty() &&
           (!is_folder(pattern.prefix) || has_zarr_name(pattern.prefix) ||
            may_be_zarr_store(pattern.prefix));
  }

  /// Adds an item for a file, or one for each field if it is a plate. `plate_folder` comes
  /// before the well in each {rel}.
  void add_images_of(const FoundFile& file, const PathTemplate& path,
                     const fs::path& plate_folder) {
    Input store = template_.job.inputs.front();
    store.path = file.path;
    store.sandbox = path.sandbox;
    const std::vector<std::string> fields = store.reading.variable.empty() && !store.callers_image
                                                ? queries_.images_in_store(store)
                                                : std::vector<std::string>();
    if (fields.empty()) {
      add_item(file, path);
    }
    const std::string_view folder = is_url(file.path) ? without_query(file.path) : file.path;
    for (const fs::path field : fields) {
      add_item({(folder / field).native() + file.path.substr(folder.size()),
                (file.relative_folder / plate_folder / field).parent_path()},
               path);
    }
  }

  void add_items(const PathTemplate& path, const Pattern& pattern) {
    if (names_one_file(pattern)) {
      add_images_of({pattern.prefix}, path, {});
    } else {
      add_matches(path, pattern);
    }
    if (items_.size() > max_items) {
      refuse({path.place}, "a batch may have at most {} files; run a part of them at a time",
             max_items);
    }
  }

  std::vector<FoundFile> matches_of(const PathTemplate& path, const Pattern& pattern) {
    const bool is_glob = !pattern.components.empty();
    std::vector<FoundFile> found =
        is_glob && !path.text.ends_with('/')
            ? search_.matches(pattern, path)
            : search_.images_in(pattern, path, queries_.image_extensions);
    std::erase_if(found,
                  [](const FoundFile& file) { return as_shard_file(file.path).has_value(); });
    if (found.empty()) {
      refuse({path.place}, "{} {}", is_glob ? "no file matches" : "there is no image in the folder",
             in_quotes((path.folder / path.text).string()));
    }
    return found;
  }

  void add_matches(const PathTemplate& path, const Pattern& pattern) {
    const std::size_t begin = items_.size();
    for (const FoundFile& file : matches_of(path, pattern)) {
      if (has_zarr_name(file.path)) {
        add_images_of(file, path, stem_of(file.path));
      } else {
        add_item(file, path);
      }
    }
    matches_.push_back({begin, items_.size()});
  }

  /// Until its other inputs are found, an item's outputs are taken to have the planes of its first.
  void guess_planes() {
    Input input = template_.job.inputs.front();
    for (Batch::Item& item : items_) {
      if (!input.page && item.has_split_output()) {
        input.path = item.input(0);
        input.sandbox = item.sandbox;
        item.planes.assign(item.outputs.size(), queries_.input_planes(input));
      }
    }
  }

  std::vector<std::string> names_written(const Batch::Item& item) {
    std::vector<std::string> names;
    for_each_written(template_, item, [&](const fs::path& path, const auto&, const auto&) {
      names.push_back(identities_.canonical_name(path));
    });
    return names;
  }

  /// The indices of the items that globs and folders matched, by canonical name.
  std::unordered_multimap<std::string, std::size_t> matched_items() {
    std::unordered_multimap<std::string, std::size_t> matched;
    for (const MatchRange& range : matches_) {
      for (std::size_t index = range.begin; index < range.end; ++index) {
        matched.emplace(identities_.canonical_name(items_[index].first_input.path), index);
      }
    }
    return matched;
  }

  /// Drops the matches that are this job's outputs from an earlier run. A match without a record
  /// may be an original, so it stays, and check_collisions() then refuses to overwrite it.
  void leave_out_own_outputs() {
    const auto matched = matched_items();
    std::vector<std::vector<std::size_t>> overwrites(items_.size());
    for (std::size_t index = 0; index < items_.size(); ++index) {
      const std::string own_name = identities_.canonical_name(items_[index].first_input.path);
      for (const std::string& name : names_written(items_[index])) {
        if (name != own_name && matched.contains(name) && queries_.is_output(name)) {
          for (auto [match, end] = matched.equal_range(name); match != end; ++match) {
            overwrites[index].push_back(match->second);
          }
        }
      }
    }
    const std::vector<bool> is_left_out = earlier_outputs(overwrites);
    std::vector<Batch::Item> found = std::exchange(items_, {});
    for (std::size_t index = 0; index < found.size(); ++index) {
      if (!is_left_out[index]) {
        items_.push_back(std::move(found[index]));
      }
    }
  }

  /// Resolves an input after the first, whose path must match exactly one file for each item.
  std::string only_match(const PathTemplate& path, const FoundFile& first_input) {
    const Pattern pattern = fill_input_path(path, first_input);
    if (pattern.components.empty()) {
      return pattern.prefix;
    }
    std::vector<FoundFile> found = search_.matches(pattern, path);
    std::erase_if(found, [&](const FoundFile& file) {
      return written_names_.contains(identities_.canonical_name(file.path)) &&
             queries_.is_output(file.path);
    });
    if (found.size() != 1) {
      refuse({path.place}, "{} must match exactly one file, but for {} it matches {}",
             in_quotes(path.text), in_quotes(first_input.path),
             found.empty() ? "none"
                           : fmt::format("{}, such as {} and {}", found.size(),
                                         in_quotes(found[0].path), in_quotes(found[1].path)));
    }
    return found.front().path;
  }

  const JobTemplate& template_;
  const FileQueries& queries_;
  FileSearch search_;
  FileIdentities identities_;
  std::vector<Batch::Item> items_;
  std::vector<MatchRange> matches_;
  std::size_t path_bytes_ = 0;
  std::unordered_set<std::string> written_names_;
};

}  // namespace

std::vector<Batch::Item> find_items(const JobTemplate& job_template, const FileQueries& queries) {
  return ItemFinder(job_template, queries).find();
}

}  // namespace millrace::job
