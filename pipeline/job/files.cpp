#include "job/files.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "core/image_info.hpp"
#include "job/file_keys.hpp"
#include "job/paths.hpp"
#include "job/values.hpp"

namespace millrace::job {
namespace {

constexpr std::size_t max_inputs = 1024;
constexpr std::size_t max_outputs = 64;
constexpr Place input_flag{"-i"};
constexpr Place output_flag{"-o"};
constexpr Place output_option_flag{"-O"};

/// An input or an output before it is checked.
struct FileEntry {
  Node keys;
  bool from_command_line = false;  ///< Its path is relative to the working directory.

  /// Takes a map, or a path alone.
  explicit FileEntry(const Node& node)
      : keys{.kind = Node::Kind::map, .place = node.place, .key = node.key} {
    if (node.is_map()) {
      keys.children = node.children;
    } else if (!node.is_null()) {
      keys.set(node.renamed("path"));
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

  /// Null if it has none.
  const Node* path() const {
    const Node* node = keys.find("path");
    return node == nullptr || node->is_null() ? nullptr : node;
  }

  std::filesystem::path folder(const Request& request) const {
    return from_command_line ? "" : request.folder;
  }
};

/// Reads the keys of an input or an output by their declarations.
class DeclaredKeys {
 public:
  DeclaredKeys(const Node& keys, const std::vector<stage::Parameter>& declared,
               std::string_view owner)
      : declared_(declared) {
    Vocabulary names;
    for (const stage::Parameter& key : declared) {
      names.supported.emplace_back(key.name);
    }
    check_keys(keys, names, owner);
  }

  std::int64_t integer(const Node& node) const {
    return read_integer(node, {key_of(node).minimum, key_of(node).maximum});
  }

  /// The word's index among the key's choices.
  std::size_t choice(const Node& node) const {
    return read_choice(node, {{key_of(node).choices.begin(), key_of(node).choices.end()}});
  }

 private:
  const stage::Parameter& key_of(const Node& node) const {
    return *std::ranges::find(declared_, node.key, &stage::Parameter::name);
  }

  const std::vector<stage::Parameter>& declared_;
};

/// The entries under the key for one file and under that for several; at most one is not null.
std::pair<const Node*, const Node*> one_or_several(const Node& root, const std::string& key) {
  const Node* one = root.find(key);
  const Node* several = root.find(key + "s");
  if (one != nullptr && several != nullptr) {
    refuse(several->place, R"(the job has both "{0}" and "{0}s"; keep one)", key);
  }
  return {one, several};
}

NodataChoice read_nodata(const Node& keys) {
  const Node* node = keys.find("nodata");
  if (node == nullptr) {
    return {};
  }
  const std::optional<double> value = parse_number(node->text);
  if (!value && node->text != "none") {
    refuse_value(*node, "a number, nan or none");
  }
  return {true, value};
}

std::vector<FileEntry> declared_inputs(const Node& root) {
  const auto [one, several] = one_or_several(root, "input");
  std::vector<FileEntry> entries;
  if (one != nullptr) {
    entries.emplace_back(one->renamed("input"));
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
    entries.emplace_back(node);
  }
  return entries;
}

/// A job that declares no input takes any names. In one that does, a new name is a mistake.
void override_inputs(std::vector<FileEntry>& entries, const Request::Settings& overrides) {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const FileEntry& entry : entries) {
    names.push_back(entry.keys.key);
  }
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

ReadOptions read_reading(const Node& keys, const DeclaredKeys& read) {
  ReadOptions reading;
  if (const Node* node = keys.find("level")) {
    reading.level = static_cast<int>(read.integer(*node));
  }
  if (const Node* node = keys.find("orient")) {
    reading.orient = read_flag(*node);
  }
  if (const Node* node = keys.find("palette")) {
    reading.expand_palette = read.choice(*node) == 0;
  }
  return reading;
}

Input read_input(const FileEntry& entry) {
  const Node& keys = entry.keys;
  const std::string name = read_name(Node::scalar(keys.place, "an input's name", keys.key));
  const DeclaredKeys read(keys, input_keys(), "an input");
  const Node* path = entry.path();
  if (path == nullptr) {
    refuse(keys.place, "the input {} has no path; give it one, or use -i {}PATH", in_quotes(name),
           name == "input" ? "" : name + "=");
  }
  Input input{.name = name, .nodata = read_nodata(keys), .place = path->place.text()};
  if (const Node* node = keys.find("page")) {
    input.page = read.integer(*node);
  }
  if (const Node* node = keys.find("unscale")) {
    input.unscale = read_flag(*node);
  }
  input.reading = read_reading(keys, read);
  return input;
}

/// A template brings in a client's file names, so not even a preset's is trusted.
PathText read_input_path(const Node& node, const FileEntry& entry, const Request& request) {
  const bool has_template = node.text.find('{') != std::string::npos;
  return read_path(node, entry.folder(request),
                   has_template ? request.fence : request.fence_for(node));
}

std::vector<PathText> read_input_paths(const FileEntry& entry, const Request& request) {
  const Node& node = *entry.path();
  if (!node.is_list() || node.children.empty()) {
    return {read_input_path(node, entry, request)};
  }
  std::vector<PathText> paths;
  paths.reserve(node.children.size());
  for (const Node& child : node.children) {
    paths.push_back(read_input_path(child.renamed("path"), entry, request));
  }
  return paths;
}

/// Never empty: a job without an output gets one that has no keys yet.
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

void override_output(std::vector<FileEntry>& entries, const Request& request) {
  if (entries.size() > 1 && (request.output || !request.output_options.empty())) {
    refuse(request.output ? output_flag : output_option_flag,
           "this needs a job with one output, but the job has {}; use vars and --set",
           entries.size());
  }
  FileEntry& entry = entries.front();
  for (const auto& [key, value] : request.output_options) {
    if (key == "path") {
      entry.replace_path(output_option_flag, value);
    } else {
      entry.keys.set(Node::scalar(output_option_flag, key, value));
    }
  }
  if (request.output) {
    entry.replace_path(output_flag, *request.output);
  }
}

/// Which of these suit the file's format is for its writer to say.
OutputFormat read_format(const Node& keys, const DeclaredKeys& read) {
  OutputFormat format;
  if (const Node* node = keys.find("compression")) {
    constexpr std::array codecs{Compression::deflate, Compression::none, Compression::zstd,
                                Compression::lzw,     Compression::jpeg, Compression::g4};
    format.compression = codecs.at(read.choice(*node));
  }
  if (const Node* node = keys.find("compression_level")) {
    format.compression_level = static_cast<int>(read.integer(*node));
  }
  if (const Node* node = keys.find("quality")) {
    format.quality = static_cast<int>(read.integer(*node));
  }
  if (const Node* node = keys.find("tile")) {
    format.tile_px = read.integer(*node);
  }
  if (const Node* node = keys.find("layout")) {
    constexpr std::array layouts{Layout::plain, Layout::pyramid, Layout::cog, Layout::ome};
    format.layout = layouts.at(read.choice(*node));
  }
  if (const Node* node = keys.find("levels_filter")) {
    constexpr std::array filters{LevelsFilter::mean, LevelsFilter::nearest};
    format.levels_filter = filters.at(read.choice(*node));
  }
  if (const Node* node = keys.find("sync")) {
    format.sync = read_flag(*node);
  }
  if (const Node* node = keys.find("encoder")) {
    constexpr std::array encoders{Encoder::automatic, Encoder::host, Encoder::device};
    format.encoder = encoders.at(read.choice(*node));
  }
  return format;
}

Output read_output(const FileEntry& entry, const ImageNames& images) {
  const Node& keys = entry.keys;
  const DeclaredKeys read(keys, output_keys(), "an output");
  if (entry.path() == nullptr) {
    refuse(keys.place, "the output has no path; add \"output: PATH\" or -o PATH");
  }
  Output output;
  output.place = entry.path()->place.text();
  const Node* from = keys.find("from");
  output.from = from != nullptr ? images.find(*from) : images.count() - 1;
  if (const Node* node = keys.find("type")) {
    output.type = sample_types().at(read.choice(*node)).type;
  }
  if (const Node* node = keys.find("clip")) {
    output.clip = read_flag(*node);
  }
  if (const Node* node = keys.find("metadata")) {
    constexpr std::array kept{KeptMetadata::all, KeptMetadata::icc, KeptMetadata::none};
    output.metadata = kept.at(read.choice(*node));
  }
  output.nodata = read_nodata(keys);
  output.format = read_format(keys, read);
  return output;
}

}  // namespace

void read_inputs(const Node& root, const Request& request, ImageNames& images, Outline& outline) {
  std::vector<FileEntry> entries = declared_inputs(root);
  override_inputs(entries, request.inputs);
  for (const FileEntry& entry : entries) {
    Input& input = outline.job.inputs.emplace_back(read_input(entry));
    if (request.fence) {
      input.reading.allowed_loaders = request.fence->loaders;
    }
    outline.inputs.push_back(read_input_paths(entry, request));
    if (outline.inputs.size() > 1 && outline.inputs.back().size() > 1) {
      refuse({input.place},
             "only the first input may be a list of files; give {} one path, with templates as in "
             "\"{{dir}}/{{stem}}_{}.tif\"",
             in_quotes(input.name), input.name);
    }
    images.add(input.name, entry.keys.place);
    outline.recipe += recipe_of("input " + input.name, entry.keys);
  }
}

void read_outputs(const Node& root, const Request& request, const ImageNames& images,
                  Outline& outline) {
  std::vector<FileEntry> entries = declared_outputs(root);
  override_output(entries, request);
  for (const FileEntry& entry : entries) {
    Output& output = outline.job.outputs.emplace_back(read_output(entry, images));
    if (outline.job.steps.empty() && entry.keys.find("from") == nullptr) {
      output.from = 0;  // As the first stage would.
    }
    outline.outputs.push_back({read_path(*entry.path(), entry.folder(request), request.fence),
                               entry.keys.find("layout") != nullptr});
    outline.recipe += recipe_of("output", entry.keys);
  }
}

}  // namespace millrace::job
