#include "stage_reference.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <regex>
#include <vector>

#include "job/stages.hpp"
#include "parameter_default.hpp"

namespace millrace::cli {
namespace {

std::string as_markdown(const std::string& plain_text) {
  return std::regex_replace(plain_text, std::regex(R"([*|<])"), R"(\$&)");
}

std::string stage_section(const graph::Definition& definition) {
  std::string text =
      fmt::format("\n## {}\n\n{}.", definition.name, as_markdown(definition.summary));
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
                        presence(parameter), as_markdown(parameter.help));
  }
  return text;
}

}  // namespace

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

}  // namespace millrace::cli
