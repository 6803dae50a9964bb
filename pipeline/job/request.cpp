#include "job/request.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <ranges>
#include <system_error>
#include <utility>
#include <variant>

#include "core/url.hpp"
#include "job/file_keys.hpp"
#include "job/node.hpp"
#include "job/paths.hpp"
#include "job/resources.hpp"
#include "job/stages.hpp"
#include "job/yaml.hpp"

namespace millrace::job {
namespace {

constexpr std::size_t max_inputs = 1024;
constexpr std::size_t max_outputs = 64;
constexpr std::size_t max_stages = 1024;
constexpr Place input_flag{"-i"};
constexpr Place input_option_flag{"-I"};
constexpr Place output_flag{"-o"};
constexpr Place output_option_flag{"-O"};

/// Formats an argument for JobTemplate::recipe. A text is prefixed with its length, so that
/// different values never give the same recipe.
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

/// The recipe's line for an input or an output: all its keys but the path.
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

/// The recipe's lines for the stages, and for the resources that can change pixels.
std::string recipe_of(const std::vector<Stage>& stages, const Resources& resources) {
  std::string text;
  for (const Stage& stage : stages) {
    text += fmt::format("stage {} from={} as={}", stage.definition->name,
                        stage.from ? std::to_string(*stage.from) : "", stage.name);
    for (const auto& [name, value] : stage.arguments.values()) {
      text += fmt::format(" {}={}", name, std::visit(RecipeValue(), value));
    }
    text += '\n';
  }
  return text + fmt::format("precision={} fast_math={}\n", static_cast<int>(resources.precision),
                            resources.fast_math);
}

/// The keys of an input or an output, before they are checked.
struct FileEntry {
  Node keys;
  bool from_command_line = false;  ///< The path is then relative to the working directory.

  /// `node` is a map of keys, or a path alone.
  explicit FileEntry(const Node& node)
      : keys{.kind = Node::Kind::map, .place = node.place, .key = node.key} {
    if (node.is_map()) {
      keys.children = node.children;
    } else if (!node.is_null()) {
      keys.set(node.renamed("path"));
    }
  }

  /// Moves the value of an input's `each` to `path`, where flags can replace it. The empty key
  /// stays.
  void take_each() {
    if (const Node* each = keys.find("each")) {
      if (keys.find("path") != nullptr) {
        refuse(each->place, "give either path or each");
      }
      const Node paths = each->renamed("path");
      keys.set(Node::scalar(paths.place, "each", ""));
      keys.set(paths);
    }
  }

  void replace_path(const Place& flag, const std::string& path) {
    keys.set(Node::scalar(flag, "path", path));
    from_command_line = true;
  }

  void add_path(const Place& flag, const std::string& path) {
    if (!from_command_line) {
      keys.set({.kind = Node::Kind::list, .place = flag, .key = "path"});
      from_command_line = true;
    }
    keys.children.back().children.push_back(Node::scalar(flag, "path", path));
  }

  /// Sets a key from a flag. The value is literal text, unless it is written as a list.
  void set_option(const Place& flag, const std::string& key, const std::string& value) {
    if (key == "path") {
      replace_path(flag, value);
    } else if (value.starts_with('[') && value.ends_with(']')) {
      keys.set(parse_yaml(value, flag).renamed(key));
    } else {
      keys.set(Node::scalar(flag, key, value));
    }
  }

  /// Null if no path was given.
  const Node* path() const {
    const Node* node = keys.find("path");
    return node == nullptr || node->is_null() ? nullptr : node;
  }

  std::filesystem::path folder(const Request& request) const {
    return from_command_line ? "" : request.folder;
  }
};

/// Finds `key` and its plural, as in `input` and `inputs`. Refuses a job that has both.
std::pair<const Node*, const Node*> one_or_several(const Node& root, const std::string& key) {
  const Node* one = root.find(key);
  const Node* several = root.find(key + "s");
  if (one != nullptr && several != nullptr) {
    refuse(several->place, R"(the job has both "{0}" and "{0}s"; keep one)", key);
  }
  return {one, several};
}

std::vector<FileEntry> declared_inputs(const Node& root) {
  const auto [one, several] = one_or_several(root, "input");
  std::vector<FileEntry> entries;
  if (one != nullptr) {
    entries.emplace_back(one->renamed("input")).take_each();
  }
  if (several == nullptr) {
    return entries;
  }
  if (!several->is_map() && !several->is_null()) {
    refuse_value(*several, "a map of names and paths, as in {red: a.tif, nir: b.tif}");
  }
  if (several->children.size() > max_inputs) {
    refuse(several->place, "a job may have at most {} inputs", max_inputs);
  }
  for (const Node& node : several->children) {
    entries.emplace_back(node).take_each();
  }
  return entries;
}

std::vector<std::string> names_of(const std::vector<FileEntry>& entries) {
  std::vector<std::string> names(entries.size());
  std::ranges::transform(entries, names.begin(),
                         [](const FileEntry& entry) { return entry.keys.key; });
  return names;
}

/// Applies -i. If the job declares inputs, -i may only name those. Otherwise it adds new ones.
void override_inputs(std::vector<FileEntry>& entries, const Request::Settings& overrides) {
  std::vector<std::string> names = names_of(entries);
  const bool declared = !entries.empty();
  const std::string first_name = declared ? names.front() : "input";
  for (const auto& [given_name, path] : overrides) {
    const std::string& name = given_name.empty() ? first_name : given_name;
    const std::size_t index = std::ranges::find(names, name) - names.begin();
    if (index == names.size()) {
      if (declared) {
        refuse(input_flag, "the job has no input {}; it has {}", in_quotes(name),
               comma_list(names));
      }
      names.push_back(name);
      entries.emplace_back(Node{.place = input_flag, .key = name});
    }
    entries[index].add_path(input_flag, path);
  }
}

/// Applies -I.
void set_input_options(std::vector<FileEntry>& entries, const Request::Settings& options) {
  if (entries.empty() && std::ranges::count(std::views::keys(options), "each") > 0) {
    entries.emplace_back(Node{.place = input_option_flag, .key = "input"});
  }
  const std::vector<std::string> names = names_of(entries);
  for (const auto& [target, value] : options) {
    if (entries.empty()) {
      refuse(input_option_flag, "the job has no input; add \"input: PATH\" or -i PATH");
    }
    const std::size_t dot = target.find('.');
    const bool is_named = dot != std::string::npos;
    const auto name = is_named ? std::ranges::find(names, target.substr(0, dot)) : names.begin();
    if (name == names.end()) {
      refuse(input_option_flag, "the job has no input {}; it has {}",
             in_quotes(target.substr(0, dot)), comma_list(names));
    }
    FileEntry& entry = entries[name - names.begin()];
    const std::string key = is_named ? target.substr(dot + 1) : target;
    if (key == "each") {
      entry.replace_path(input_option_flag, value);
    }
    entry.set_option(input_option_flag, key, key == "each" ? "" : value);
  }
}

Input read_input(const FileEntry& entry) {
  const Node& keys = entry.keys;
  const std::string name = read_name(Node::scalar(keys.place, "an input's name", keys.key));
  Input input = read_input_keys(keys);
  const Node* path = entry.path();
  if (path == nullptr) {
    refuse(keys.place, "the input {} has no path; give it one, or use -i {}PATH", in_quotes(name),
           name == "input" ? "" : name + "=");
  }
  input.name = name;
  input.place = path->place.text();
  return input;
}

/// A placeholder is filled from a client's file names, so a path with one is confined to the
/// sandbox even in a preset.
PathTemplate read_input_path(const Node& node, const FileEntry& entry, const Request& request) {
  const bool has_placeholder = node.text.find('{') != std::string::npos;
  return read_path(node, entry.folder(request),
                   has_placeholder ? request.sandbox : request.sandbox_for(node));
}

std::vector<PathTemplate> read_input_paths(const FileEntry& entry, const Request& request) {
  const Node& node = *entry.path();
  if (!node.is_list() || node.children.empty()) {
    return {read_input_path(node, entry, request)};
  }
  std::vector<PathTemplate> paths;
  paths.reserve(node.children.size());
  for (const Node& child : node.children) {
    paths.push_back(read_input_path(child.renamed("path"), entry, request));
  }
  return paths;
}

/// Returns at least one entry: a job without an output gets an empty one, for -o to fill.
std::vector<FileEntry> declared_outputs(const Node& root) {
  const auto [one, several] = one_or_several(root, "output");
  std::vector<FileEntry> entries;
  if (one != nullptr) {
    if (one->is_list()) {
      refuse(one->place, R"("output" is one file; call a list "outputs")");
    }
    entries.emplace_back(*one);
  }
  if (several != nullptr) {
    for (const Node& node : read_list(*several, max_outputs)) {
      entries.emplace_back(node);
    }
  }
  if (entries.empty()) {
    entries.emplace_back(Node{.place = {root.place.label}});
  }
  return entries;
}

/// Applies -O and -o.
void override_output(std::vector<FileEntry>& entries, const Request& request) {
  if (entries.size() > 1 && (request.output || !request.output_options.empty())) {
    refuse(request.output ? output_flag : output_option_flag,
           "this needs a job with one output, but the job has {}; use vars and --set",
           entries.size());
  }
  FileEntry& entry = entries.front();
  for (const auto& [key, value] : request.output_options) {
    entry.set_option(output_option_flag, key, value);
  }
  if (request.output) {
    entry.replace_path(output_flag, *request.output);
  }
}

Output read_output(const FileEntry& entry, const ImageNames& images) {
  const Node& keys = entry.keys;
  Output output = read_output_keys(keys);
  if (entry.path() == nullptr) {
    refuse(keys.place, "the output has no path; add \"output: PATH\" or -o PATH");
  }
  output.place = entry.path()->place.text();
  const Node* from = keys.find("from");
  output.from = from != nullptr ? images.find(*from) : images.count() - 1;
  if (const Node* intensity = keys.find("intensity")) {
    output.intensity = images.find(*intensity);
  }
  return output;
}

/// Adds the inputs, with their overrides, to `job_template`, and their names to `images`.
void read_inputs(const Node& root, const Request& request, ImageNames& images,
                 JobTemplate& job_template) {
  std::vector<FileEntry> entries = declared_inputs(root);
  override_inputs(entries, request.inputs);
  set_input_options(entries, request.input_options);
  for (const FileEntry& entry : entries) {
    Input& input = job_template.job.inputs.emplace_back(read_input(entry));
    if (request.sandbox) {
      input.reading.allowed_loaders = request.sandbox->loaders;
    }
    job_template.inputs.push_back(read_input_paths(entry, request));
    if (job_template.inputs.size() > 1 && job_template.inputs.back().size() > 1 && !input.is_each) {
      refuse({input.place},
             "only the first input may be a list of files; give {} one path, with templates as in "
             "\"{{dir}}/{{stem}}_{}.tif\"",
             in_quotes(input.name), input.name);
    }
    for (const auto& [name, image] : request.callers_images) {
      if (name == input.name || (name.empty() && job_template.inputs.size() == 1)) {
        if (job_template.inputs.back().size() > 1) {
          refuse(input_flag, "the input {} is given twice, once as an array",
                 in_quotes(input.name));
        }
        input.callers_image = image;
      }
    }
    images.add(input.name, entry.keys.place);
    job_template.recipe += recipe_of("input " + input.name, entry.keys);
  }
}

/// Adds the outputs, with their overrides, to `job_template`.
void read_outputs(const Node& root, const Request& request, const ImageNames& images,
                  JobTemplate& job_template) {
  std::vector<FileEntry> entries = declared_outputs(root);
  override_output(entries, request);
  for (const FileEntry& entry : entries) {
    Output& output = job_template.job.outputs.emplace_back(read_output(entry, images));
    if (job_template.job.stages.empty() && entry.keys.find("from") == nullptr) {
      output.from = 0;  // With no stages, the default is the first input, not the last.
    }
    job_template.outputs.push_back(
        {read_path(*entry.path(), entry.folder(request), request.sandbox),
         entry.keys.find("layout") != nullptr});
    job_template.recipe += recipe_of("output", entry.keys);
  }
}

/// The value of a top-level key. A key that is left out counts as one that is left empty.
Node section(const Node& root, const std::string& key) {
  const Node* node = root.find(key);
  return node != nullptr ? *node : Node{.place = root.place, .key = key};
}

Node read_root(const Request& request) {
  const Node root = parse_yaml(request.text, {request.label, 1});
  if (!root.is_map() && !root.is_null()) {
    refuse_value(root.renamed("a job"), "a map with keys such as input, stages and output");
  }
  return read_map(root);
}

std::optional<Stage> srgb_stage(const graph::Registry& registry) {
  Stage stage{.definition = registry.find("icc"), .place = "metadata"};
  stage.arguments.set("to", std::string("srgb"));
  stage.arguments.set("intent", std::string("perceptual"));
  stage.arguments.set("implicit", true);
  return stage.definition != nullptr ? std::optional(stage) : std::nullopt;
}

/// Sends the job's one output to an array. A final `crop` stage cuts out the array's region, so
/// that the planner computes no more than that.
void send_to_array(const Request& request, const graph::Registry& registry, Job& job) {
  const ArrayRegion& region = *request.output_region;
  Output& output = job.outputs.front();
  output.region = region;
  output.format = {.sync = false};
  if (region.array.data == nullptr) {
    return;
  }
  Stage crop{.definition = registry.find("crop"), .from = output.from, .place = *request.output};
  crop.arguments.set("x", static_cast<double>(region.offset.x));
  crop.arguments.set("y", static_cast<double>(region.offset.y));
  crop.arguments.set("width", static_cast<double>(region.array.shape.width));
  crop.arguments.set("height", static_cast<double>(region.array.shape.height));
  output.from = job.inputs.size() + job.stages.size();
  job.stages.push_back(std::move(crop));
}

/// Checks the version before the keys, since a later version may have keys that this one lacks.
void check_top_level(const Node& root) {
  const Node* version = root.find("version");
  if (version != nullptr && read_integer(*version, {.minimum = 1}) != 1) {
    refuse(version->place, "version {} of the job format needs a newer Millrace; this one reads 1",
           version->text);
  }
  check_keys(root,
             {"version", "vars", "input", "inputs", "stages", "output", "outputs", "resources"},
             "a job");
}

}  // namespace

Request load_request(const std::filesystem::path& file) {
  Request request;
  request.label = shown_path(file.native());
  // Reading one byte more than the limit detects an overlong file, even an endless pipe.
  request.text.resize(max_text_bytes + 1);
  std::ifstream stream(file, std::ios::binary);
  stream.read(request.text.data(), std::ssize(request.text));
  if (stream.fail() && !stream.eof()) {
    refuse({request.label}, "cannot read the job file: {}", std::generic_category().message(errno));
  }
  request.text.resize(stream.gcount());
  request.text.shrink_to_fit();
  check_length(request.text, request.label);
  if (request.text.empty()) {
    refuse({request.label}, "the job file is empty");
  }
  // Paths in a job that comes from a pipe are relative to the working directory.
  if (std::filesystem::is_regular_file(file)) {
    request.folder = file.parent_path();
  }
  return request;
}

JobTemplate check_template(const Request& request, const graph::Registry& registry) {
  Node root = read_root(request);
  Variables variables(read_map(section(root, "vars")), request.variables);
  for (Node& entry : root.children) {
    if (entry.key != "vars") {
      variables.substitute(entry);
    }
  }
  check_top_level(root);

  std::vector<Node> stages = read_list(section(root, "stages"), max_stages);
  for (const std::string& text : request.stages) {
    variables.substitute(stages.emplace_back(parse_yaml(text, {"-s"})));
  }
  variables.check_all_known();

  JobTemplate job_template;
  Job& job = job_template.job;
  ImageNames images;
  read_inputs(root, request, images, job_template);
  job.stages = read_stages(stages, registry, request, images);
  if (images.count() == 0) {
    refuse({request.label}, "there is no input; add \"input: PATH\" or -i PATH");
  }
  read_outputs(root, request, images, job_template);
  if (request.output_region) {
    send_to_array(request, registry, job);
  }
  job.to_srgb = srgb_stage(registry);
  job.resources = read_resources(read_map(section(root, "resources")), request.resources);
  job_template.recipe += recipe_of(job.stages, job.resources);
  return job_template;
}

Batch check_batch(const Request& request, const graph::Registry& registry,
                  const FileQueries& queries) {
  return {check_template(request, registry), queries};
}

Job check(const Request& request, const graph::Registry& registry) {
  return check_batch(request, registry).job(0);
}

}  // namespace millrace::job
