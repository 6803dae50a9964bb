#include "stages_command.hpp"

#include <fmt/format.h>

#include <cmath>
#include <vector>

#include "api/json.hpp"
#include "job/arguments.hpp"
#include "job/steps.hpp"
#include "job_schema.hpp"
#include "parameter_default.hpp"
#include "stage_reference.hpp"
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

void print_stage(const stage::Definition& definition) {
  fmt::print("{}: {}\n", definition.name, definition.summary);
  for (const stage::Parameter& parameter : definition.parameters) {
    fmt::print("\n  {:<14} {}\n  {:<14} ({}; {})\n", parameter.name, parameter.help, "",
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
  const stage::Registry registry = stages::builtin_stages();
  if (options.schema) {
    fmt::print("{}", json_text(job_schema(registry)));
  } else if (options.markdown) {
    fmt::print("{}", stage_reference(registry));
  } else if (name) {
    const job::Place place{"stages"};
    const stage::Definition& definition = job::find_stage(registry, *name, place);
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
