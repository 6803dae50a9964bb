#include "stages_command.hpp"

#include <fmt/core.h>

#include <cmath>
#include <variant>
#include <vector>

#include "api/json.hpp"
#include "job/arguments.hpp"
#include "job/steps.hpp"
#include "stages/builtin.hpp"

namespace millrace::cli {
namespace {

const char* kind_name(stage::Kind kind) {
  switch (kind) {
    case stage::Kind::integer:
      return "integer";
    case stage::Kind::number:
      return "number";
    case stage::Kind::boolean:
      return "boolean";
    case stage::Kind::choice:
      return "choice";
    case stage::Kind::image:
      return "image";
    case stage::Kind::text:
      return "text";
    case stage::Kind::images:
      return "images";
    case stage::Kind::integers:
      return "integers";
    case stage::Kind::file:
      return "file";
    case stage::Kind::named_numbers:
      return "named_numbers";
    case stage::Kind::tables:
      return "tables";
    case stage::Kind::texts:
      return "texts";
    case stage::Kind::numbers:
      return "numbers";
    case stage::Kind::matrix:
      break;
  }
  return "matrix";
}

Json default_json(const stage::Parameter& parameter) {
  if (!parameter.fallback) {
    return {};
  }
  if (const auto* number = std::get_if<double>(&*parameter.fallback)) {
    return number_json(*number);
  }
  return std::visit(
      []<typename Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, stage::File>) {
          return Json(value.name);
        } else {
          return Json(value);
        }
      },
      *parameter.fallback);
}

Json parameter_json(const stage::Parameter& parameter) {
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
  return json;
}

Json stage_json(const stage::Definition& definition) {
  Json parameters = Json::array();
  for (const stage::Parameter& parameter : definition.parameters) {
    parameters.push_back(parameter_json(parameter));
  }
  return {{"name", definition.name},
          {"summary", definition.summary},
          {"generator", definition.takes == stage::Takes::nothing},
          {"one_band", definition.takes == stage::Takes::one_band},
          {"examples", definition.examples},
          {"parameters", parameters}};
}

std::string presence(const stage::Parameter& parameter) {
  const Json fallback = default_json(parameter);
  if (fallback.is_null()) {
    return parameter.required ? "required" : "optional";
  }
  return "default " + (fallback.is_string() ? fallback.get<std::string>() : fallback.dump());
}

void print_stage(const stage::Definition& definition) {
  fmt::print("{}: {}\n", definition.name, definition.summary);
  for (const stage::Parameter& parameter : definition.parameters) {
    fmt::print("\n  {:<11} {}\n  {:<11} ({}; {})\n", parameter.name, parameter.help, "",
               job::accepted_values(parameter), presence(parameter));
  }
  if (!definition.parameters.empty()) {
    fmt::print("\nA bare value sets {}.\n", definition.parameters.front().name);
  }
  fmt::print("\nExample: {}: {}\n", definition.name, definition.examples.front());
}

void print_stage_list(const stage::Registry& registry) {
  for (const stage::Definition& definition : registry.all()) {
    std::vector<std::string> names;
    names.reserve(definition.parameters.size());
    for (const stage::Parameter& parameter : definition.parameters) {
      names.push_back(parameter.name);
    }
    fmt::print("{:<15} {}\n", definition.name, definition.summary);
    if (!names.empty()) {
      fmt::print("{:<15} ({})\n", "", job::comma_list(names));
    }
  }
  fmt::print("\n'millrace stages NAME' describes a stage's parameters.\n");
}

}  // namespace

void stages_command(const std::optional<std::string>& name, bool json) {
  const stage::Registry registry = stages::builtin_stages();
  if (name) {
    const stage::Definition& definition = job::find_stage(registry, *name, {"stages"});
    if (json) {
      fmt::print("{}", json_text(stage_json(definition)));
    } else {
      print_stage(definition);
    }
  } else if (json) {
    Json list = Json::array();
    for (const stage::Definition& definition : registry.all()) {
      list.push_back(stage_json(definition));
    }
    fmt::print("{}", json_text(list));
  } else {
    print_stage_list(registry);
  }
}

}  // namespace millrace::cli
