#include "job_schema.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "job/file_keys.hpp"
#include "job/resources.hpp"
#include "parameter_default.hpp"

namespace millrace::cli {
namespace {

using graph::Kind;
using graph::Parameter;

Json of_type(const Json& type) {
  return {{"type", type}};
}

Json defined(const std::string& name) {
  return {{"$ref", "#/definitions/" + name}};
}

/// Any value may be left to a variable.
Json any_of(std::vector<Json> forms) {
  forms.push_back(defined("variable"));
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

/// Apart from its choices.
std::vector<Json> forms_of(const Parameter& parameter) {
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
    case Kind::texts:
      return {text, list_of(text)};
    case Kind::integers:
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

std::vector<Json> values_of(const Parameter& parameter) {
  std::vector<Json> forms = forms_of(parameter);
  if (!parameter.choices.empty()) {
    forms.push_back({{"enum", parameter.choices}});
  }
  return forms;
}

/// A map of the parameters, or the first one's value alone.
Json arguments_schema(const std::vector<Parameter>& parameters) {
  Json map = map_with(Json::object());
  for (const Parameter& parameter : parameters) {
    Json& property = map["properties"][parameter.name];
    property = described(any_of(values_of(parameter)), parameter.help);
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
    std::ranges::copy(values_of(parameters.front()), std::back_inserter(forms));
  }
  return any_of(std::move(forms));
}

Json step_schema(const graph::Registry& registry) {
  Json step = map_with(
      {{"as", described(of_type("string"), "A name for the result")},
       {"from", described(of_type("string"), "The image to work on, if not the result before")}});
  step["type"] = "object";
  Json alone = Json::array();
  for (const graph::Definition& definition : registry.all()) {
    step["properties"][definition.name] =
        described(arguments_schema(definition.parameters), definition.summary);
    step["oneOf"].push_back({{"required", {definition.name}}});
    if (std::ranges::none_of(definition.parameters, &Parameter::required)) {
      alone.push_back(definition.name);
    }
  }
  return any_of({step, {{"enum", alone}}});
}

Json resources_schema() {
  Json properties;
  for (const job::ResourceKey& resource : job::resource_keys()) {
    properties[std::string(resource.key)] = described(Json::object(), resource.help);
  }
  return any_of({map_with(properties)});
}

Json steps_or_outputs(const char* item) {
  return any_of({{{"type", {"array", "null"}}, {"items", defined(item)}}});
}

}  // namespace

Json job_schema(const graph::Registry& registry) {
  Json schema{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "A Millrace job"}};
  schema.update(map_with(
      {{"version", {{"const", 1}}},
       {"vars", described(map_of(true), "Values that $name stands for, and that --set changes")},
       {"input", defined("input")},
       {"inputs", described(any_of({map_of(defined("input"))}), "Several images, by name")},
       {"stages", described(steps_or_outputs("step"), "The chain")},
       {"output", defined("output")},
       {"outputs", described(steps_or_outputs("output"), "Several files")},
       {"resources", described(resources_schema(), "The device and the memory caps")}}));
  schema["definitions"] = {
      {"variable", {{"type", "string"}, {"pattern", R"(\$[{A-Za-z_])"}}},
      {"input", described(arguments_schema(job::input_keys()), "An image to read")},
      {"output", described(arguments_schema(job::output_keys()), "A file to write")},
      {"step", step_schema(registry)}};
  return schema;
}

}  // namespace millrace::cli
