#include "stages_command.hpp"

#include <fmt/format.h>

#include <cmath>
#include <vector>

#include "api/json.hpp"
#include "job/stages.hpp"
#include "job_schema.hpp"
#include "parameter_default.hpp"
#include "stage_reference.hpp"
#include "stages/builtin.hpp"

namespace millrace::cli {
namespace {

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
          {"one_band", definition.takes == graph::Takes::one_band},
          {"examples", definition.examples},
          {"parameters", parameters}};
}

void print_stage(const graph::Definition& definition) {
  fmt::print("{}: {}\n", definition.name, definition.summary);
  for (const graph::Parameter& parameter : definition.parameters) {
    fmt::print("\n  {:<14} {}\n  {:<14} ({}; {})\n", parameter.name, parameter.help, "",
               job::accepted_values(parameter), presence(parameter));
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
