#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <regex>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "api/json.hpp"
#include "commands.hpp"
#include "graph/registry.hpp"
#include "job/file_keys.hpp"
#include "job/resources.hpp"
#include "job/stages.hpp"
#include "stages/builtin.hpp"

namespace millrace::cli {
namespace {

/// The parameter's default value, or null if it has none.
Json default_json(const graph::Parameter& parameter) {
  if (!parameter.fallback) {
    return {};
  }
  if (const auto* number = std::get_if<double>(&*parameter.fallback)) {
    return number_json(*number);
  }
  return std::visit(
      []<typename Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, graph::File>) {
          return Json(value.name);
        } else if constexpr (std::is_same_v<Value, std::vector<double>>) {
          Json list = Json::array();
          std::ranges::transform(value, std::back_inserter(list), number_json);
          return list;
        } else {
          return Json(value);
        }
      },
      *parameter.fallback);
}

/// Returns "required", "optional" or "default VALUE".
std::string requirement_text(const graph::Parameter& parameter) {
  const Json fallback = default_json(parameter);
  if (fallback.is_null()) {
    return parameter.required ? "required" : "optional";
  }
  return "default " + (fallback.is_string() ? fallback.get<std::string>() : fallback.dump());
}

using graph::Kind;
using graph::Parameter;

Json of_type(const Json& type) {
  return {{"type", type}};
}

Json reference_to(const std::string& name) {
  return {{"$ref", "#/definitions/" + name}};
}

/// A schema that accepts any of `forms`, or a variable, which may stand for any value.
Json any_of(std::vector<Json> forms) {
  forms.push_back(reference_to("variable"));
  return {{"anyOf", forms}};
}

Json described(Json schema, std::string_view description) {
  schema["description"] = description;
  return schema;
}

Json list_of(const Json& item, int count = 0) {
  Json list{{"type", "array"}, {"items", any_of({item})}, {"minItems", std::max(count, 1)}};
  if (count > 0) {
    list["maxItems"] = count;
  }
  return list;
}

Json map_of(const Json& entry) {
  return {{"type", {"object", "null"}}, {"additionalProperties", entry}};
}

Json map_with(const Json& properties) {
  return {
      {"type", {"object", "null"}}, {"properties", properties}, {"additionalProperties", false}};
}

Json in_range(const char* type, const Parameter& parameter) {
  Json number = of_type(type);
  if (std::isfinite(parameter.minimum)) {
    number[parameter.above_minimum ? "exclusiveMinimum" : "minimum"] =
        number_json(parameter.minimum);
  }
  if (std::isfinite(parameter.maximum)) {
    number["maximum"] = number_json(parameter.maximum);
  }
  return number;
}

/// The schemas that a parameter's kind accepts, apart from its choices.
std::vector<Json> schemas_of_kind(const Parameter& parameter) {
  const Json number = in_range("number", parameter);
  const Json integer = in_range("integer", parameter);
  const Json text = of_type({"string", "number"});
  switch (parameter.kind) {
    case Kind::integer:
      return {integer};
    case Kind::number:
      return {number};
    case Kind::boolean:
      return {of_type("boolean")};
    case Kind::choice:
      return {};
    case Kind::text:
    case Kind::image:
    case Kind::file:
      return {text};
    case Kind::images:
    case Kind::texts: {
      Json list = list_of(text);
      list["minItems"] = parameter.may_be_empty ? 0 : 1;
      return {text, list};
    }
    case Kind::integers:
      if (parameter.takes_names) {
        const Json name = of_type("string");
        return {integer, name, list_of(any_of({integer, name}))};
      }
      return {integer, list_of(integer)};
    case Kind::numbers:
      if (parameter.count == 0) {
        return {number, list_of(number)};
      }
      return {list_of(number, parameter.count)};
    case Kind::named_numbers:
      return {map_of(any_of({number}))};
    case Kind::tables:
      return {map_of(any_of({text, list_of(number)}))};
    case Kind::matrix:
      break;
  }
  return {list_of(list_of(number))};
}

std::vector<Json> value_schemas(const Parameter& parameter) {
  std::vector<Json> forms = schemas_of_kind(parameter);
  if (!parameter.choices.empty()) {
    forms.push_back({{"enum", parameter.choices}});
  }
  return forms;
}

/// A schema that accepts a map of the parameters, or the first one's value alone.
Json arguments_schema(const std::vector<Parameter>& parameters) {
  Json map = map_with(Json::object());
  for (const Parameter& parameter : parameters) {
    Json& property = map["properties"][parameter.name];
    property = described(any_of(value_schemas(parameter)), parameter.help);
    if (parameter.fallback) {
      property["default"] = default_json(parameter);
    }
    if (parameter.required) {
      map["type"] = "object";
      map["required"].push_back(parameter.name);
    }
  }
  std::vector<Json> forms{map};
  if (!parameters.empty() &&
      std::ranges::none_of(parameters.begin() + 1, parameters.end(), &Parameter::required)) {
    std::ranges::copy(value_schemas(parameters.front()), std::back_inserter(forms));
  }
  return any_of(std::move(forms));
}

Json stage_schema(const graph::Registry& registry) {
  Json stage = map_with(
      {{"as", described(of_type("string"), "A name for the result")},
       {"from", described(of_type("string"), "The image to work on, if not the result before")}});
  stage["type"] = "object";
  Json bare_names = Json::array();
  for (const graph::Definition& definition : registry.all()) {
    stage["properties"][definition.name] =
        described(arguments_schema(definition.parameters), definition.summary);
    stage["oneOf"].push_back({{"required", {definition.name}}});
    if (std::ranges::none_of(definition.parameters, &Parameter::required)) {
      bare_names.push_back(definition.name);
    }
  }
  return any_of({stage, {{"enum", bare_names}}});
}

Json resources_schema() {
  Json properties;
  for (const job::ResourceKey& resource : job::resource_keys()) {
    properties[std::string(resource.key)] = described(Json::object(), resource.help);
  }
  return any_of({map_with(properties)});
}

Json optional_list_of(const char* item) {
  return any_of({{{"type", {"array", "null"}}, {"items", reference_to(item)}}});
}

/// A JSON Schema (draft 7) of a job file, for editors. It checks each value on its own: what
/// depends on other values or on the images is left to `millrace plan`.
Json job_schema(const graph::Registry& registry) {
  Json schema{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "A Millrace job"}};
  schema.update(map_with(
      {{"version", {{"const", 1}}},
       {"vars", described(map_of(true), "Values that $name stands for, and that --set changes")},
       {"input", reference_to("input")},
       {"inputs", described(any_of({map_of(reference_to("input"))}), "Several images, by name")},
       {"stages", described(optional_list_of("step"), "The chain")},
       {"output", reference_to("output")},
       {"outputs", described(optional_list_of("output"), "Several files")},
       {"resources", described(resources_schema(), "The device and the memory caps")}}));
  schema["definitions"] = {
      {"variable", {{"type", "string"}, {"pattern", R"(\$[{A-Za-z_])"}}},
      {"input", described(arguments_schema(job::input_keys()), "An image to read")},
      {"output", described(arguments_schema(job::output_keys()), "A file to write")},
      {"step", stage_schema(registry)}};
  return schema;
}

std::string escape_markdown(const std::string& plain_text) {
  return std::regex_replace(plain_text, std::regex(R"([*|<])"), R"(\$&)");
}

std::string stage_section(const graph::Definition& definition) {
  std::string text =
      fmt::format("\n## {}\n\n{}.", definition.name, escape_markdown(definition.summary));
  if (definition.takes == graph::Takes::one_band) {
    text += " It takes one band.";
  }
  if (!definition.result.empty()) {
    text += fmt::format("\nResult: {}.", definition.result);
  }
  if (!definition.same_as.empty()) {
    text += fmt::format("\nSame pixels as: {}.", definition.same_as);
  }
  text += fmt::format("\n\n```yaml\n- {}: {}\n```\n", definition.name, definition.examples.front());
  if (!definition.parameters.empty()) {
    text += "\n| Parameter | Value | Meaning |\n|---|---|---|\n";
  }
  for (const graph::Parameter& parameter : definition.parameters) {
    text += fmt::format("| `{}` | {}; {} | {} |\n", parameter.name, job::accepted_values(parameter),
                        requirement_text(parameter), escape_markdown(parameter.help));
  }
  return text;
}

/// The text of docs/reference/stages.md.
std::string stage_reference(const graph::Registry& registry) {
  std::vector<std::string> links;
  std::string sections;
  for (const graph::Definition& definition : registry.all()) {
    links.push_back(fmt::format("[{0}](#{0})", definition.name));
    sections += stage_section(definition);
  }
  return fmt::format(
      "# Stage reference\n\n"
      "`millrace stages --markdown` makes this page from the stages' declarations. A bare value "
      "sets\n"
      "the first parameter, and a stage keeps its input's type unless it names a result.\n"
      "See also [the pixel rules](pixels.md) and [methods and limits](stage-methods.md).\n\n"
      "{}\n{}",
      fmt::join(links, " ·\n"), sections);
}

const char* kind_name(graph::Kind kind) {
  switch (kind) {
    case graph::Kind::integer:
      return "integer";
    case graph::Kind::number:
      return "number";
    case graph::Kind::boolean:
      return "boolean";
    case graph::Kind::choice:
      return "choice";
    case graph::Kind::image:
      return "image";
    case graph::Kind::text:
      return "text";
    case graph::Kind::images:
      return "images";
    case graph::Kind::integers:
      return "integers";
    case graph::Kind::file:
      return "file";
    case graph::Kind::named_numbers:
      return "named_numbers";
    case graph::Kind::tables:
      return "tables";
    case graph::Kind::texts:
      return "texts";
    case graph::Kind::numbers:
      return "numbers";
    case graph::Kind::matrix:
      break;
  }
  return "matrix";
}

Json parameter_json(const graph::Parameter& parameter) {
  Json json{{"name", parameter.name},
            {"type", kind_name(parameter.kind)},
            {"help", parameter.help},
            {"required", parameter.required},
            {"default", default_json(parameter)}};
  if (std::isfinite(parameter.minimum)) {
    json[parameter.above_minimum ? "above" : "minimum"] = number_json(parameter.minimum);
  }
  if (std::isfinite(parameter.maximum)) {
    json["maximum"] = number_json(parameter.maximum);
  }
  if (!parameter.choices.empty()) {
    json["choices"] = parameter.choices;
  }
  if (parameter.count > 0) {
    json["count"] = parameter.count;
  }
  if (parameter.takes_names) {
    json["names"] = true;
  }
  if (parameter.is_formula) {
    json["formula"] = true;
  }
  return json;
}

Json stage_json(const graph::Definition& definition) {
  Json parameters = Json::array();
  for (const graph::Parameter& parameter : definition.parameters) {
    parameters.push_back(parameter_json(parameter));
  }
  return {{"name", definition.name},
          {"summary", definition.summary},
          {"generator", definition.takes == graph::Takes::nothing},
          {"may_generate", definition.takes == graph::Takes::nothing ||
                               definition.takes == graph::Takes::image_or_nothing},
          {"one_band", definition.takes == graph::Takes::one_band},
          {"examples", definition.examples},
          {"parameters", parameters}};
}

void print_stage(const graph::Definition& definition) {
  fmt::print("{}: {}\n", definition.name, definition.summary);
  for (const graph::Parameter& parameter : definition.parameters) {
    fmt::print("\n  {:<14} {}\n  {:<14} ({}; {})\n", parameter.name, parameter.help, "",
               job::accepted_values(parameter), requirement_text(parameter));
  }
  if (!definition.parameters.empty()) {
    fmt::print("\nA bare value sets {}.\n", definition.parameters.front().name);
  }
  fmt::print("\nExample: {}: {}\n", definition.name, definition.examples.front());
}

void print_stage_list(const graph::Registry& registry) {
  for (const graph::Definition& definition : registry.all()) {
    std::vector<std::string> names;
    names.reserve(definition.parameters.size());
    for (const graph::Parameter& parameter : definition.parameters) {
      names.push_back(parameter.name);
    }
    fmt::print("{:<16} {}\n", definition.name, definition.summary);
    if (!names.empty()) {
      fmt::print("{:<16} ({})\n", "", job::comma_list(names));
    }
  }
  fmt::print("\n'millrace stages NAME' describes a stage's parameters.\n");
}

}  // namespace

void stages_command(const std::optional<std::string>& name, const StagesOptions& options,
                    bool json) {
  const graph::Registry registry = stages::builtin_stages();
  if (options.schema) {
    fmt::print("{}", json_text(job_schema(registry)));
  } else if (options.markdown) {
    fmt::print("{}", stage_reference(registry));
  } else if (name) {
    const job::Place place{"stages"};
    const graph::Definition& definition = job::find_stage(registry, *name, place);
    if (json) {
      fmt::print("{}", json_text(stage_json(definition)));
    } else {
      print_stage(definition);
    }
  } else if (json) {
    Json list = Json::array();
    for (const graph::Definition& definition : registry.all()) {
      list.push_back(stage_json(definition));
    }
    fmt::print("{}", json_text(list));
  } else {
    print_stage_list(registry);
  }
}

}  // namespace millrace::cli
