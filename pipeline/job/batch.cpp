#include "job/batch.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "job/file_identity.hpp"
#include "job/file_search.hpp"

namespace millrace::job {
namespace {

namespace fs = std::filesystem;

/// Calls `visit` with each file that an item writes, and the output that it belongs to.
template <typename Visit>
void for_each_written(const Outline& outline, const Batch::Item& item, const Visit& visit) {
  const std::vector<Input>& inputs = outline.job.inputs;
  const std::int64_t first_page =
      inputs.empty() || item.planes > 1 ? 0 : inputs.front().page.value_or(0);
  for (const Output& output : outline.outputs_for(item.origin)) {
    const std::int64_t files = output.is_by_page() ? item.planes : 1;
    for (std::int64_t page = first_page; page < first_page + files; ++page) {
      visit(output.path_of(page), output);
    }
  }
}

/// Turns the inputs of an outline into items.
class ItemFinder {
 public:
  ItemFinder(const Outline& outline, const PlaneCounter& count_planes)
      : outline_(outline), count_planes_(count_planes) {}

  std::vector<Batch::Item> find() && {
    if (outline_.inputs.empty()) {
      return {Batch::Item{}};
    }
    for (const PathText& path : outline_.inputs.front()) {
      for_each_listed(path, [&](const PathText& listed) { add_items(listed); });
    }
    count_planes_of(0);
    leave_out_own_outputs();
    for (std::size_t input = 1; input < outline_.inputs.size(); ++input) {
      for (Batch::Item& item : items_) {
        item.other_inputs.push_back(only_match(outline_.inputs[input].front(), item.origin));
      }
      count_planes_of(input);
    }
    return std::move(items_);
  }

 private:
  /// The items that one glob or folder gave.
  struct Matches {
    PathText path;
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  void for_each_listed(const PathText& path, const std::function<void(const PathText&)>& take) {
    if (list_file_of(path).empty()) {
      take(path);
      return;
    }
    const std::size_t before = items_.size();
    read_list_file(path, take);
    if (items_.size() == before) {
      refuse({path.place}, "the list {} names no file", in_quotes(list_file_of(path).string()));
    }
  }

  void add_items(const PathText& path) {
    const Pattern pattern = fill_input_path(path, {});
    // A Zarr store is one image, which is refused by name when it is opened.
    if (pattern.parts.empty() &&
        (!is_folder(pattern.fixed) || pattern.fixed.extension() == ".zarr")) {
      items_.push_back({{pattern.fixed}});
    } else {
      add_matches(path, pattern);
    }
    if (items_.size() > max_items) {
      refuse({path.place}, "a batch may have at most {} files; run a part of them at a time",
             max_items);
    }
  }

  void add_matches(const PathText& path, const Pattern& pattern) {
    const bool is_glob = !pattern.parts.empty();
    std::vector<Origin> found = is_glob ? search_.matches(pattern, {path.place})
                                        : search_.images_in(pattern.fixed, {path.place});
    if (found.empty()) {
      refuse({path.place}, "{} {}", is_glob ? "no file matches" : "there is no image in the folder",
             in_quotes((path.folder / path.text).string()));
    }
    matches_.push_back({path, items_.size(), items_.size() + found.size()});
    for (Origin& origin : found) {
      items_.push_back({std::move(origin)});
    }
  }

  void count_planes_of(std::size_t index) {
    Input input = outline_.job.inputs[index];
    if (!count_planes_ || input.page ||
        std::ranges::none_of(outline_.outputs_for(items_.front().origin), &Output::is_by_page)) {
      return;
    }
    for (Batch::Item& item : items_) {
      input.path = item.input(index);
      item.planes = std::max(item.planes, count_planes_(input));
    }
  }

  /// A file that only it would itself replace stays, so that the job is refused.
  void leave_out_own_outputs() {
    for (std::size_t index = 0; index < items_.size(); ++index) {
      const fs::path own_name = identities_.name_of(items_[index].origin.path);
      for_each_written(outline_, items_[index], [&](const fs::path& path, const Output&) {
        if (const fs::path name = identities_.name_of(path);
            name != own_name && name_exists(name)) {
          written_names_.insert(name);
        }
      });
    }
    std::vector<bool> is_left_out(items_.size());
    for (const Matches& matches : matches_) {
      for (std::size_t index = matches.begin; index < matches.end; ++index) {
        is_left_out[index] = is_written(items_[index].origin);
      }
    }
    std::vector<Batch::Item> found = std::exchange(items_, {});
    for (std::size_t index = 0; index < found.size(); ++index) {
      if (!is_left_out[index]) {
        items_.push_back(std::move(found[index]));
      }
    }
    if (items_.empty()) {
      refuse({matches_.front().path.place}, "{} matches only the job's own outputs",
             in_quotes(matches_.front().path.text));
    }
  }

  bool is_written(const Origin& file) {
    return written_names_.contains(identities_.name_of(file.path));
  }

  std::string only_match(const PathText& path, const Origin& origin) {
    const Pattern pattern = fill_input_path(path, origin);
    if (pattern.parts.empty()) {
      return pattern.fixed;
    }
    std::vector<Origin> found = search_.matches(pattern, {path.place});
    std::erase_if(found, [&](const Origin& file) { return is_written(file); });
    if (found.size() != 1) {
      refuse({path.place}, "{} must match exactly one file, but for {} it matches {}",
             in_quotes(path.text), in_quotes(origin.path),
             found.empty() ? "none"
                           : fmt::format("{}, such as {} and {}", found.size(),
                                         in_quotes(found[0].path), in_quotes(found[1].path)));
    }
    return found.front().path;
  }

  const Outline& outline_;
  const PlaneCounter& count_planes_;
  FileSearch search_;
  FileIdentities identities_;
  std::vector<Batch::Item> items_;
  std::vector<Matches> matches_;
  std::unordered_set<std::string> written_names_;  ///< Of those outputs that exist.
};

void check_outputs(const Outline& outline, const std::vector<Batch::Item>& items) {
  FileIdentities identities;
  std::unordered_map<std::string, const std::string*> inputs;
  for (const Batch::Item& item : items) {
    for (std::size_t index = 0; index < outline.inputs.size(); ++index) {
      inputs.try_emplace(identities.file_of(item.input(index)), &item.input(index));
    }
  }
  std::unordered_map<std::string, std::pair<const Batch::Item*, std::string>> outputs;
  for (const Batch::Item& item : items) {
    for_each_written(outline, item, [&](const fs::path& path, const Output& output) {
      const std::string shown = in_quotes(path.string());
      if (is_folder(path)) {
        refuse({output.place},
               "{} is a folder; name a file, or end it with / to keep the input's name", shown);
      }
      const std::string file = identities.file_of(path);
      if (const auto input = inputs.find(file); input != inputs.end()) {
        refuse({output.place},
               "the output {} is the same file as the input {}; choose another path", shown,
               in_quotes(*input->second));
      }
      const auto [other, is_new] = outputs.try_emplace(file, &item, path);
      const auto& [other_item, other_path] = other->second;
      if (other_item != &item) {
        refuse({output.place},
               "the inputs {} and {} have the same output, {}; tell them apart with {{stem}}, "
               "{{name}} or {{rel}}",
               in_quotes(other_item->origin.path), in_quotes(item.origin.path), shown);
      }
      if (!is_new) {
        refuse({output.place},
               "the output {} is the same file as the output {}; choose another path", shown,
               in_quotes(other_path));
      }
    });
  }
}

}  // namespace

Batch::Batch(Outline outline, const PlaneCounter& count_planes)
    : outline_(std::move(outline)), items_(ItemFinder(outline_, count_planes).find()) {
  check_outputs(outline_, items_);
}

Job Batch::job(std::size_t index) const {
  const Item& item = items_.at(index);
  Job job = outline_.job;
  for (std::size_t input = 0; input < job.inputs.size(); ++input) {
    job.inputs[input].path = item.input(input);
  }
  job.outputs = outline_.outputs_for(item.origin);
  return job;
}

std::vector<fs::path> Batch::files_written(std::size_t index) const {
  std::vector<fs::path> files;
  for_each_written(outline_, items_.at(index),
                   [&](const fs::path& path, const Output&) { files.push_back(path); });
  return files;
}

std::vector<fs::path> Batch::list_files() const {
  std::vector<fs::path> files;
  if (!outline_.inputs.empty()) {
    for (const PathText& path : outline_.inputs.front()) {
      if (fs::path file = list_file_of(path); !file.empty()) {
        files.push_back(std::move(file));
      }
    }
  }
  return files;
}

}  // namespace millrace::job
