#include "job/outline.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <variant>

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
      output.around_page = pieces;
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

}  // namespace millrace::job
