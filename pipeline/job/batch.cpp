#include "job/batch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <iterator>
#include <map>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <variant>
#include "core/metadata.hpp"
#include "job/file_search.hpp"
#include "job/paths.hpp"

namespace millrace::job {
namespace {

/// Texts carry their lengths, so that no two values read alike.
struct RecipeValue {
  std::string operator()(double number) const { return fmt::format("{}", number); }
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(const std::string& text) const {
    return fmt::format("{}:{}", text.size(), text);
  }
  std::string operator()(const graph::File& file) const {
    return "file " + (*this)(std::string(file.bytes.text()));
  }

  template <typename Entry>
  std::string operator()(const graph::Named<Entry>& entries) const {
    std::string text = "{";
    for (const auto& [name, entry] : entries) {
      text += name + "=" + (*this)(entry) + ",";
    }
    return text + "}";
  }

  template <typename Element>
  std::string operator()(const std::vector<Element>& elements) const {
    std::string text = "[";
    for (const Element& element : elements) {
      text += (*this)(element) + ",";
    }
    return text + "]";
  }
};

namespace fs = std::filesystem;

/// Calls `visit` with each file that an item writes, the output that it belongs to, and its role.
template <typename Visit>
void for_each_written(const Outline& outline, const Batch::Item& item, const Visit& visit) {
  const std::vector<Input>& inputs = outline.job.inputs;
  const std::int64_t first_page =
      inputs.empty() || item.planes > 1 ? 0 : inputs.front().page.value_or(0);
  const std::vector<Output> outputs = outline.outputs_at(item.outputs);
  for (std::int64_t page = first_page; page < first_page + item.planes; ++page) {
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      if (page == first_page || outputs[index].is_by_page()) {
        const fs::path path = outputs[index].path_of(page);
        outline.outputs[index].path.check_reach(path);
        visit(path, outputs[index], role_of(outputs, index, page));
      }
    }
  }
}

/// `written` lists, for each item, the others whose inputs it would replace. Those are its outputs
/// from an earlier run, unless it is one itself, and so will not run.
std::vector<bool> earlier_outputs(const std::vector<std::vector<std::size_t>>& written) {
  std::vector<std::size_t> writers(written.size());
  for (const std::size_t item : written | std::views::join) {
    ++writers[item];
  }
  std::vector<std::size_t> running;
  for (std::size_t item = 0; item < written.size(); ++item) {
    if (writers[item] == 0) {
      running.push_back(item);
    }
  }
  std::vector<bool> is_output(written.size());
  for (std::size_t next = 0; next < running.size(); ++next) {
    for (const std::size_t output : written[running[next]]) {
      if (!is_output[output]) {
        is_output[output] = true;
        std::ranges::copy_if(written[output], std::back_inserter(running),
                             [&](std::size_t item) { return --writers[item] == 0; });
      }
    }
  }
  return is_output;
}

/// Turns the inputs of an outline into items.
class ItemFinder {
 public:
  ItemFinder(const Outline& outline, const FileQueries& facts) : outline_(outline), facts_(facts) {}

  std::vector<Batch::Item> find() && {
    if (outline_.inputs.empty()) {
      return {{.outputs = outline_.paths_for({})}};
    }
    for (const PathText& path : outline_.inputs.front()) {
      list_file_of(path).empty() ? add_items(path, fill_input_path(path, {})) : add_listed(path);
    }
    count_planes_of(0);
    leave_out_own_outputs();
    for (std::size_t index = 0; index < items_.size() && outline_.inputs.size() > 1; ++index) {
      std::ranges::move(names_written(items_[index]),
                        std::inserter(written_names_, written_names_.end()));
    }
    for (std::size_t input = 1; input < outline_.inputs.size(); ++input) {
      for (Batch::Item& item : items_) {
        item.other_inputs.push_back(only_match(outline_.inputs[input].front(), item.origin));
        count_path(item.other_inputs.back());
      }
      count_planes_of(input);
    }
    return std::move(items_);
  }

 private:
  /// The items that one glob or folder gave.
  struct Matches {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  void add_listed(const PathText& path) {
    const std::size_t before = items_.size();
    read_list_file(path, [&](const PathText& line) {
      // A listed name with brackets is missing, rather than a pattern for other files.
      const bool is_glob = line.text.find_first_of("*?") != std::string::npos;
      line.check_reach(line.folder / line.text);
      add_items(line, is_glob ? fill_input_path(line, {}) : Pattern{line.folder / line.text});
    });
    if (items_.size() == before) {
      refuse({path.place}, "the list {} names no file", in_quotes(list_file_of(path).string()));
    }
  }

  void add_item(Origin origin, const PathText& path) {
    Outline::OutputPaths outputs = outline_.paths_for(origin);
    items_.push_back(
        {.origin = std::move(origin), .outputs = std::move(outputs), .sandbox = path.sandbox});
    count_path(items_.back().origin.path);
    for (const std::string& piece : items_.back().outputs | std::views::join) {
      count_path(piece);
    }
  }

  void count_path(const std::string& path) {
    if (const PathText& output = outline_.outputs.front().path; output.sandbox) {
      path_bytes_ += sizeof(std::string) + path.size();
      check_served_size(items_.size(), path_bytes_, output.place);
    }
  }

  void add_items(const PathText& path, const Pattern& pattern) {
    // A Zarr store is one image, which is refused by name when it is opened.
    if (pattern.parts.empty() &&
        (!is_folder(pattern.fixed) || pattern.fixed.extension() == ".zarr")) {
      add_item({pattern.fixed}, path);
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
    std::vector<Origin> found = is_glob && !path.text.ends_with('/')
                                    ? search_.matches(pattern, path)
                                    : search_.images_in(pattern, path);
    std::erase_if(found, [](const Origin& file) { return as_shard_file(file.path).has_value(); });
    if (found.empty()) {
      refuse({path.place}, "{} {}", is_glob ? "no file matches" : "there is no image in the folder",
             in_quotes((path.folder / path.text).string()));
    }
    matches_.push_back({items_.size(), items_.size() + found.size()});
    for (Origin& origin : found) {
      add_item(std::move(origin), path);
    }
  }

  void count_planes_of(std::size_t index) {
    Input input = outline_.job.inputs[index];
    if (input.page ||
        std::ranges::none_of(outline_.outputs_at(items_.front().outputs), &Output::is_by_page)) {
      return;
    }
    for (Batch::Item& item : items_) {
      input.path = item.input(index);
      input.reading.sandbox = index == 0 ? item.sandbox : outline_.inputs[index].front().sandbox;
      item.planes = std::max(item.planes, facts_.count_planes(input));
    }
  }

  std::vector<std::string> names_written(const Batch::Item& item) {
    std::vector<std::string> names;
    for_each_written(outline_, item, [&](const fs::path& path, const auto&, const auto&) {
      names.push_back(identities_.canonical_name(path));
    });
    return names;
  }

  /// The items that globs and folders gave, by name.
  std::unordered_multimap<std::string, std::size_t> matched_items() {
    std::unordered_multimap<std::string, std::size_t> matched;
    for (const Matches& matches : matches_) {
      for (std::size_t index = matches.begin; index < matches.end; ++index) {
        matched.emplace(identities_.canonical_name(items_[index].origin.path), index);
      }
    }
    return matched;
  }

  /// A match with no record may be an original. It stays an input, so that the job is refused.
  void leave_out_own_outputs() {
    const auto matched = matched_items();
    std::vector<std::vector<std::size_t>> written(items_.size());
    for (std::size_t index = 0; index < items_.size(); ++index) {
      const std::string own_name = identities_.canonical_name(items_[index].origin.path);
      for (const std::string& name : names_written(items_[index])) {
        if (name != own_name && matched.contains(name) && facts_.is_output(name)) {
          for (auto [match, end] = matched.equal_range(name); match != end; ++match) {
            written[index].push_back(match->second);
          }
        }
      }
    }
    const std::vector<bool> is_left_out = earlier_outputs(written);
    std::vector<Batch::Item> found = std::exchange(items_, {});
    for (std::size_t index = 0; index < found.size(); ++index) {
      if (!is_left_out[index]) {
        items_.push_back(std::move(found[index]));
      }
    }
  }

  std::string only_match(const PathText& path, const Origin& origin) {
    const Pattern pattern = fill_input_path(path, origin);
    if (pattern.parts.empty()) {
      return pattern.fixed;
    }
    std::vector<Origin> found = search_.matches(pattern, path);
    std::erase_if(found, [&](const Origin& file) {
      return written_names_.contains(identities_.canonical_name(file.path)) &&
             facts_.is_output(file.path);
    });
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
  const FileQueries& facts_;
  FileSearch search_;
  FileIdentities identities_;
  std::vector<Batch::Item> items_;
  std::vector<Matches> matches_;
  std::size_t path_bytes_ = 0;
  std::unordered_set<std::string> written_names_;
};

/// `inputs` has the path of each input, by FileIdentities::file_of().
void check_sidecars(const fs::path& path, const Output& output, FileIdentities& identities,
                    const std::unordered_map<std::string, const std::string*>& inputs) {
  for (const fs::path& name : {path, identities.link_target(path)}) {
    for (const char* ending : sidecar_endings) {
      const auto input = inputs.find(identities.file_id(name.native() + ending));
      if (input != inputs.end()) {
        refuse({output.place},
               "the input {} would be removed, as a sidecar of the output {}; choose another path",
               in_quotes(*input->second), in_quotes(path.string()));
      }
    }
  }
}

void check_outputs(const Outline& outline, const std::vector<Batch::Item>& items) {
  FileIdentities identities;
  std::unordered_map<std::string, const std::string*> inputs;
  bool reads_a_sidecar = false;
  for (const Batch::Item& item : items) {
    for (std::size_t index = 0; index < outline.inputs.size(); ++index) {
      inputs.try_emplace(identities.file_id(item.input(index)), &item.input(index));
      const std::string target = identities.link_target(item.input(index));
      reads_a_sidecar |= std::ranges::any_of(sidecar_endings, [&](const char* ending) {
        return target.ends_with(ending) || item.input(index).ends_with(ending);
      });
    }
  }
  std::unordered_map<std::string, std::pair<const Batch::Item*, std::string>> outputs;
  for (const Batch::Item& item : items) {
    for_each_written(outline, item, [&](const fs::path& path, const Output& output, const auto&) {
      const std::string shown = in_quotes(path.string());
      if (is_folder(path)) {
        refuse({output.place},
               "{} is a folder; name a file, or end it with / to keep the input's name", shown);
      }
      const std::string file = identities.file_id(path);
      if (const auto input = inputs.find(file); input != inputs.end()) {
        refuse({output.place},
               "the output {} is the same file as the input {}; choose another path{}", shown,
               in_quotes(*input->second),
               input->second == &item.origin.path || items.size() == 1
                   ? ""
                   : ", or remove it if it is an earlier output that has lost its record");
      }
      if (reads_a_sidecar) {
        check_sidecars(path, output, identities, inputs);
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

Outline::OutputPaths Outline::paths_for(const Origin& origin) const {
  OutputPaths paths;
  paths.reserve(outputs.size());
  for (const Destination& output : outputs) {
    paths.push_back(fill_output_path(output.path, origin));
  }
  return paths;
}

std::vector<Output> Outline::outputs_at(const OutputPaths& paths) const {
  std::vector<Output> filled = job.outputs;
  for (std::size_t index = 0; index < filled.size(); ++index) {
    Output& output = filled[index];
    const std::vector<std::string>& pieces = paths[index];
    output.path = fmt::to_string(fmt::join(pieces, "{page}"));
    if (pieces.size() > 1) {
      output.path_pieces = pieces;
    }
    if (!outputs[index].has_layout && is_ome_name(output.path)) {
      output.format.layout = Layout::ome;
    }
  }
  return filled;
}

std::string recipe_of(std::string_view role, const Node& keys) {
  std::map<std::string, std::string> sorted;
  for (const Node& node : keys.children) {
    sorted[node.key] = node.text;
    for (const Node& item : node.children) {
      sorted[node.key] += RecipeValue()(item.text);
    }
  }
  sorted.erase("path");
  std::string line(role);
  for (const auto& [key, value] : sorted) {
    line += fmt::format(" {}={}", key, RecipeValue()(value));
  }
  return line + '\n';
}

std::string recipe_of(const std::vector<Stage>& steps, const Resources& resources) {
  std::string text;
  for (const Stage& step : steps) {
    text += fmt::format("stage {} from={} as={}", step.definition->name,
                        step.from ? std::to_string(*step.from) : "", step.name);
    for (const auto& [name, value] : step.arguments.values()) {
      text += fmt::format(" {}={}", name, std::visit(RecipeValue(), value));
    }
    text += '\n';
  }
  return text + fmt::format("precision={} fast_math={}\n", static_cast<int>(resources.precision),
                            resources.fast_math);
}

std::string role_of(const std::vector<Output>& outputs, std::size_t index, std::int64_t page) {
  const Output& output = outputs[index];
  return fmt::format("{} {} {}{}", index, output.is_by_page() ? std::to_string(page) : "all",
                     output.format.layout == Layout::ome ? ".ome" : "",
                     lower_extension(output.path));
}

Batch::Batch(Outline outline, const FileQueries& facts)
    : outline_(std::move(outline)), items_(ItemFinder(outline_, facts).find()) {
  check_outputs(outline_, items_);
}

void Batch::keep_only(const std::vector<std::size_t>& indices) {
  std::vector<Item> all = std::exchange(items_, {});
  for (const std::size_t index : indices) {
    items_.push_back(std::move(all.at(index)));
  }
}

Job Batch::job(std::size_t index) const {
  const Item& item = items_.at(index);
  Job job = outline_.job;
  for (std::size_t input = 0; input < job.inputs.size(); ++input) {
    job.inputs[input].path = item.input(input);
    job.inputs[input].reading.sandbox =
        input == 0 ? item.sandbox : outline_.inputs[input].front().sandbox;
  }
  job.outputs = outline_.outputs_at(item.outputs);
  for (std::size_t output = 0; output < job.outputs.size(); ++output) {
    job.outputs[output].format.sandbox = outline_.outputs[output].path.sandbox;
  }
  return job;
}

std::vector<Batch::Written> Batch::files_written(std::size_t index) const {
  std::vector<Written> files;
  for_each_written(outline_, items_.at(index),
                   [&](const fs::path& path, const Output&, std::string role) {
                     files.push_back({path, std::move(role)});
                   });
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
