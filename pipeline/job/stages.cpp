#include "job/stages.hpp"

#include <algorithm>
#include <fstream>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "core/units.hpp"
#include "core/url.hpp"
#include "job/node.hpp"
#include "job/number_table.hpp"

namespace millrace::job {
namespace {

std::filesystem::path parameter_path(const Node& path, const Request& request) {
  return (path.place.line > 0 && !request.sandbox_for(path) ? request.folder : "") / path.text;
}

/// Loads the file that a parameter names. A path in a job file is relative to that file's folder.
graph::File load_parameter_file(const Node& path, const Request& request,
                                bool is_opened_by_name = false) {
  constexpr std::int64_t max_file_bytes = 16 * mib;
  if (!path.is_scalar() || path.text.empty() || path.text.find('\0') != std::string::npos) {
    refuse_value(path, "the path of a file");
  }
  if (is_url(path.text)) {
    refuse_value(path, "the path of a local file");
  }
  const auto sandbox = request.sandbox_for(path);
  const std::filesystem::path file = parameter_path(path, request);
  if (sandbox) {
    sandbox->check(file, path.place.text());
  }
  const CheckedPath checked(file, sandbox.get());
  std::error_code error = checked.error();
  const std::uintmax_t size = error ? 0 : std::filesystem::file_size(checked.path(), error);
  if (!error && is_opened_by_name) {
    const auto changed = std::filesystem::last_write_time(checked.path(), error);
    return {file.string(), Blob(fmt::format("{} {}", size, changed.time_since_epoch().count())),
            sandbox};
  }
  if (!error && size > max_file_bytes) {
    refuse(path.place, "{}: {} is larger than the limit of {}", path.key, in_quotes(file.string()),
           format_bytes(max_file_bytes));
  }
  std::string bytes(error ? 0 : size, 0);
  if (error ||
      !std::ifstream(checked.path(), std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    refuse(path.place, "{}: cannot read {}: {}", path.key, in_quotes(file.string()),
           error ? error.message() : std::generic_category().message(errno));
  }
  return {file.string(), Blob(bytes)};
}

using graph::Kind;
using graph::Parameter;

Range range_of(const Parameter& parameter) {
  return {parameter.minimum, parameter.maximum, parameter.above_minimum};
}

/// Reads the numbers of `list`, which is `argument` itself or one of its rows.
std::vector<double> read_row(const Node& list, const Node& argument, const Parameter& parameter) {
  std::vector<double> numbers;
  numbers.reserve(list.children.size());
  for (const Node& item : list.children) {
    numbers.push_back(
        read_number(item.renamed("each item in " + argument.key), range_of(parameter)));
  }
  return numbers;
}

std::vector<double> read_numbers(const Node& node, const Parameter& parameter) {
  if (parameter.count == 0 && node.is_scalar() && parse_number(node.text)) {
    return {read_number(node, range_of(parameter))};
  }
  const bool count_fits =
      parameter.count == 0 ? !node.children.empty() : std::ssize(node.children) == parameter.count;
  if (!node.is_list() || !count_fits) {
    refuse_value(node, accepted_values(parameter));
  }
  return read_row(node, node, parameter);
}

graph::Matrix read_matrix(const Node& node, const Parameter& parameter) {
  if (!node.is_list() || node.children.empty()) {
    refuse_value(node, accepted_values(parameter));
  }
  graph::Matrix rows;
  for (const Node& row : node.children) {
    if (!row.is_list() || row.children.empty()) {
      refuse_value(row.renamed("each row in " + node.key), "a list of numbers, as in [[1, 2, 1]]");
    }
    if (!rows.empty() && row.children.size() != rows.front().size()) {
      refuse_value(row.renamed("each row in " + node.key),
                   fmt::format("a list of {} like the first", rows.front().size()));
    }
    rows.push_back(read_row(row, node, parameter));
  }
  return rows;
}

/// The items of a list, or a single value as a list of one.
std::vector<Node> one_or_more(const Node& node, const Parameter& parameter) {
  if (node.is_scalar()) {
    return {node};
  }
  if (!node.is_list() || (node.children.empty() && !parameter.may_be_empty)) {
    refuse_value(node, accepted_values(parameter));
  }
  std::vector<Node> items;
  items.reserve(node.children.size());
  for (const Node& item : node.children) {
    items.push_back(item.renamed("each item in " + node.key));
  }
  return items;
}

std::vector<std::string> read_texts(const Node& node, const Parameter& parameter,
                                    const ImageNames& images) {
  std::vector<std::string> texts;
  for (const Node& item : one_or_more(node, parameter)) {
    if (parameter.kind == Kind::images) {
      images.find(item);
    } else if (!item.is_scalar()) {
      refuse_value(item, "a text");
    }
    texts.push_back(item.text);
  }
  return texts;
}

std::vector<double> read_integers(const Node& node, const Parameter& parameter) {
  std::vector<double> integers;
  for (const Node& item : one_or_more(node, parameter)) {
    integers.push_back(static_cast<double>(read_integer(item, range_of(parameter))));
  }
  return integers;
}

bool is_name(const Node& item) {
  return item.is_scalar() && !parse_number(item.text);
}

/// Reads a map from names to values, calling `read` on each value.
template <typename Read>
auto read_named(const Node& node, const Read& read) {
  graph::Named<decltype(read(node))> entries;
  const Node map = read_map(node);
  for (const Node& entry : map.children) {
    const std::string name =
        read_name(Node::scalar(entry.place, "each name in " + node.key, entry.key));
    entries[name] = read(entry);
  }
  return entries;
}

graph::Value read_value(const Node& node, const Parameter& parameter, const ImageNames& images,
                        const Request& request) {
  if (node.is_scalar() && std::ranges::count(parameter.choices, node.text) > 0) {
    return node.text;
  }
  if (parameter.kind == Kind::number && !parameter.choices.empty() && !parse_number(node.text)) {
    refuse_value(node, accepted_values(parameter));
  }
  switch (parameter.kind) {
    case Kind::integer:
      return static_cast<double>(read_integer(node, range_of(parameter)));
    case Kind::number:
      return read_number(node, range_of(parameter));
    case Kind::boolean:
      return read_bool(node);
    case Kind::choice:
      read_choice(node, {parameter.choices.begin(), parameter.choices.end()});
      return node.text;
    case Kind::text:
      if (!node.is_scalar()) {
        refuse_value(node, accepted_values(parameter));
      }
      return node.text;
    case Kind::image:
      images.find(node);
      return node.text;
    case Kind::images:
    case Kind::texts:
      return read_texts(node, parameter, images);
    case Kind::integers:
      if (parameter.takes_names && std::ranges::any_of(one_or_more(node, parameter), is_name)) {
        return read_texts(node, parameter, images);
      }
      return read_integers(node, parameter);
    case Kind::file:
      return load_parameter_file(node, request, parameter.is_opened_by_name);
    case Kind::named_numbers:
      return read_named(node, [](const Node& entry) { return read_number(entry, {}); });
    case Kind::tables:
      return read_named(node, [&](const Node& entry) {
        return entry.is_scalar() ? parse_number_table(load_parameter_file(entry, request))
                                 : read_numbers(entry, {.kind = Kind::numbers});
      });
    case Kind::numbers:
      return read_numbers(node, parameter);
    case Kind::matrix:
      break;
  }
  return read_matrix(node, parameter);
}

/// The arguments as a map, whichever way they were written.
Node given_arguments(const Node& node, const graph::Definition& definition) {
  if (node.is_map() || node.is_null()) {
    return read_map(node);
  }
  if (definition.parameters.empty()) {
    refuse(node.place, "{} has no parameters; write its name alone", definition.name);
  }
  Node map{.kind = Node::Kind::map, .place = node.place};
  map.set(node.renamed(definition.parameters.front().name));
  return map;
}

void check_parameter_names(const Node& given, const graph::Definition& definition) {
  for (const char* key : {"as", "from"}) {
    if (const Node* misplaced = given.find(key)) {
      refuse(misplaced->place, "\"{}\" is no parameter; write it beside {}, at the same indent",
             key, definition.name);
    }
  }
  Keywords names;
  for (const Parameter& parameter : definition.parameters) {
    names.emplace_back(parameter.name);
  }
  check_keys(given, names, definition.name, "parameter");
}

/// Throws Forbidden if a server's client supplies kernel code without permission.
void check_code_allowed(const Node& value, const graph::Definition& definition,
                        const Request& request) {
  const RequestSandbox* sandbox = request.sandbox.get();
  if (sandbox != nullptr && !sandbox->allows_code &&
      !sandbox->trusts(value, Node::Substituted::numbers)) {
    throw Forbidden(fmt::format(
        "{}: the code of a {} stage may come only from a preset, and a variable may put only a "
        "number into it, unless the server has --allow-kernels",
        value.place.text(), definition.name));
  }
}

std::string values_of_kind(const Parameter& parameter) {
  const Range range = range_of(parameter);
  switch (parameter.kind) {
    case Kind::integer:
      return range.describe("a whole number");
    case Kind::number:
      return range.describe("a number");
    case Kind::boolean:
      return "true or false";
    case Kind::choice:
      return "one of " + comma_list(parameter.choices);
    case Kind::image:
      return "the name of an input or of an earlier result";
    case Kind::text:
      return "a text";
    case Kind::images:
      return "a list of names of inputs or of earlier results";
    case Kind::integers:
      return range.describe("a whole number or a list of them, each") +
             (parameter.takes_names ? ", or names" : "");
    case Kind::file:
      return "the path of a file";
    case Kind::named_numbers:
      return "a map of names to numbers";
    case Kind::tables:
      return "a map of names to lists of numbers, or to files of them";
    case Kind::texts:
      return "a text or a list of texts";
    case Kind::numbers:
      return range.describe(parameter.count == 0
                                ? "a number or a list of numbers"
                                : fmt::format("a list of {} numbers", parameter.count));
    case Kind::matrix:
      break;
  }
  return range.describe("a list of rows of numbers");
}

/// Checks what follows a stage's name: nothing, a map of parameters, or the first one's value.
graph::Arguments read_arguments(const Node& node, const graph::Definition& definition,
                                const ImageNames& images, const Request& request) {
  const Node given = given_arguments(node, definition);
  check_parameter_names(given, definition);
  graph::Arguments arguments;
  for (const Parameter& parameter : definition.parameters) {
    if (const Node* value = given.find(parameter.name)) {
      if (parameter.is_code) {
        check_code_allowed(*value, definition, request);
      }
      const std::string subject = fmt::format("{}'s {}", definition.name, parameter.name);
      arguments.set(parameter.name,
                    read_value(value->renamed(subject), parameter, images, request));
    } else if (parameter.required) {
      refuse(node.place, "{} needs {}, which is {}", definition.name, parameter.name,
             accepted_values(parameter));
    } else if (parameter.fallback) {
      arguments.set_default(parameter.name, *parameter.fallback);
    }
  }
  return arguments;
}

/// The files that a stage's arguments name. `node` is what follows the stage's name.
std::vector<std::string> files_of(const Node& node, const Stage& stage, const Request& request) {
  const Node given = given_arguments(node, *stage.definition);
  std::vector<std::string> files;
  for (const Parameter& parameter : stage.definition->parameters) {
    const Node* value = given.find(parameter.name);
    if (value == nullptr || stage.arguments.is_choice(parameter.name)) {
      continue;
    }
    if (parameter.kind == Kind::file) {
      files.push_back(parameter_path(*value, request));
    }
    for (const Node& entry : value->children) {
      if (parameter.kind == Kind::tables && entry.is_scalar()) {
        files.push_back(parameter_path(entry, request));
      }
    }
  }
  return files;
}

/// An item of `stages` as a map, whichever way it was written.
Node stage_as_map(const Node& item) {
  if (item.is_map()) {
    return item;
  }
  if (!item.is_scalar()) {
    refuse_value(item.renamed("a stage"), "a name, alone or with a value as in \"gamma: 2.2\"");
  }
  if (item.text.find_first_of(":= ") != std::string::npos) {
    refuse(item.place, "{} is no stage; put a colon and a space after the stage's name",
           in_quotes(item.text));
  }
  Node map{.kind = Node::Kind::map, .place = item.place};
  map.set({.place = item.place, .key = item.text});
  return map;
}

/// The entry that names the stage: the only one that is neither `as` nor `from`.
const Node& stage_entry(const Node& map, const graph::Registry& registry) {
  std::vector<const Node*> entries;
  for (const Node& entry : map.children) {
    if (entry.key != "as" && entry.key != "from") {
      entries.push_back(&entry);
    }
  }
  if (entries.empty()) {
    refuse(map.place, R"(this item names no stage; "as" and "from" go beside one, with no "- ")");
  }
  if (entries.size() > 1) {
    const Node& extra = *entries[1];
    refuse(extra.place, R"(only "as" and "from" may stand beside {}, not {}; {})",
           in_quotes(entries[0]->key), in_quotes(extra.key),
           registry.find(extra.key) ? "start each stage with \"- \""
                                    : "indent a parameter further than its stage's name");
  }
  return *entries.front();
}

/// The image that a stage takes: its `from`, or else `previous`. Empty for a generator.
std::optional<ImageIndex> read_from_key(const Node& map, const Stage& stage, std::size_t previous,
                                        const ImageNames& images) {
  const graph::Definition& definition = *stage.definition;
  const Node* from = map.find("from");
  if (definition.generates(stage.arguments)) {
    if (from != nullptr) {
      refuse(from->place, "{} makes an image and takes none; remove \"from\"", definition.name);
    }
    return std::nullopt;
  }
  if (images.count() == 0) {
    refuse(map.place, "{} needs an image, but the job has no input; add \"input\" or -i PATH",
           definition.name);
  }
  return from != nullptr ? images.find(*from) : previous;
}

}  // namespace

void ImageNames::add(const std::string& name, const Place& place) {
  if (!name.empty() && std::ranges::find(names_, name) != names_.end()) {
    refuse(place, "another image is already named {}; choose a new name", in_quotes(name));
  }
  names_.push_back(name);
}

ImageIndex ImageNames::find(const Node& node) const {
  const auto found = std::ranges::find(names_, node.text);
  if (node.text.empty() || found == names_.end()) {
    std::vector<std::string> named = names_;
    std::erase(named, "");
    refuse_value(node, fmt::format("the name of an input or of an earlier result ({})",
                                   named.empty() ? "name one with \"as\"" : comma_list(named)));
  }
  return found - names_.begin();
}

std::string accepted_values(const Parameter& parameter) {
  const bool has_keywords = parameter.kind != Kind::choice && !parameter.choices.empty();
  return (has_keywords ? comma_list(parameter.choices) + " or " : "") + values_of_kind(parameter);
}

const graph::Definition& find_stage(const graph::Registry& registry, std::string_view name,
                                    const Place& place) {
  const graph::Definition* definition = registry.find(name);
  if (definition == nullptr) {
    std::vector<std::string_view> names;
    for (const graph::Definition& known : registry.all()) {
      names.push_back(known.name);
    }
    refuse(place, "there is no stage {}; the stages are {}", in_quotes(name), comma_list(names));
  }
  return *definition;
}

std::vector<Stage> read_stages(const std::vector<Node>& items, const graph::Registry& registry,
                               const Request& request, ImageNames& images) {
  std::vector<Stage> stages;
  for (const Node& item : items) {
    const Node map = stage_as_map(item);
    const Node& entry = stage_entry(map, registry);
    const Node* name = map.find("as");
    const ImageIndex previous = stages.empty() ? 0 : images.count() - 1;

    Stage stage;
    stage.definition = &find_stage(registry, entry.key, entry.place);
    stage.arguments = read_arguments(entry, *stage.definition, images, request);
    stage.files = files_of(entry, stage, request);
    stage.from = read_from_key(map, stage, previous, images);
    stage.name = name != nullptr ? read_name(*name) : "";
    stage.place = entry.place.text();
    images.add(stage.name, name != nullptr ? name->place : entry.place);
    stages.push_back(std::move(stage));
  }
  return stages;
}

}  // namespace millrace::job
