#include "job/variables.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "job/values.hpp"
#include "job/yaml.hpp"

namespace millrace::job {
namespace {

constexpr Place set_flag{"--set"};

struct Reference {
  std::string_view name;   ///< Empty if the text starts with no variable.
  std::size_t length = 0;  ///< With the dollar and any braces.
};

Reference leading_reference(std::string_view text, const Place& place) {
  if (text.starts_with("${")) {
    const std::size_t length = name_length(text.substr(2));
    if (length == 0 || !text.substr(2 + length).starts_with('}')) {
      refuse(place, "{} is no variable; write ${{name}}, or $$ for a dollar", in_quotes(text));
    }
    return {text.substr(2, length), length + 3};
  }
  if (text.starts_with('$')) {
    const std::size_t length = name_length(text.substr(1));
    return {text.substr(1, length), length + 1};
  }
  return {};
}

/// A value from the command line is text as it stands, unless it is plainly a list or a map.
/// Braces alone do not show a map, since a path template has them too.
Node read_setting(const std::string& text) {
  const bool is_list = text.starts_with('[') && text.ends_with(']');
  const bool is_map =
      text.starts_with('{') && text.ends_with('}') && text.find(": ") != std::string::npos;
  return is_list || is_map ? parse_yaml(text, set_flag) : Node::scalar(set_flag, "", text);
}

void mark_as_set(Node& node) {
  node.set_part = parse_number(node.text) ? Node::Set::numbers : Node::Set::text;
  std::ranges::for_each(node.children, mark_as_set);
}

}  // namespace

Variables::Variables(const Node& declared, const Request::Settings& settings) {
  for (const auto& [name, text] : settings) {
    variables_[name].value = read_setting(text);
    mark_as_set(variables_[name].value);
  }
  for (Node entry : declared.children) {
    const std::string name = read_name(Node::scalar(entry.place, "a variable", entry.key));
    if (!variables_.contains(name)) {
      substitute(entry);
      variables_[name].value = std::move(entry);
    }
    variables_[name].known = true;
  }
}

void Variables::substitute(Node& node) {
  for (Node& child : node.children) {
    substitute(child);
  }
  const Reference whole = leading_reference(node.text, node.place);
  if (whole.name.empty() || whole.length != node.text.size()) {
    expand(node);
    return;
  }
  const Node& value = use(whole.name, node.place);
  growth_.add(value, node.place);
  node.kind = value.kind;
  node.text = value.text;
  node.set_part = value.set_part;
  node.children = value.children;
}

void Variables::check_all_known() const {
  for (const auto& [name, variable] : variables_) {
    if (!variable.known) {
      refuse(set_flag, "the job has no variable {}; {}", in_quotes(name), remedy());
    }
  }
}

const Node& Variables::use(std::string_view name, const Place& place) {
  const auto found = variables_.find(name);
  if (found == variables_.end()) {
    refuse(place, "there is no variable {}; {}. Write $$ for a dollar", in_quotes(name), remedy());
  }
  if (found->second.value.is_null()) {
    refuse(place, "the variable {0} has no value; give it one with --set {0}=VALUE", name);
  }
  found->second.known = true;
  return found->second.value;
}

void Variables::expand(Node& scalar) {
  std::string result;
  std::string_view rest = scalar.text;
  while (!rest.empty()) {
    const Reference reference = leading_reference(rest, scalar.place);
    if (reference.name.empty()) {
      result += rest.front();
      rest.remove_prefix(rest.starts_with("$$") ? 2 : 1);
      continue;
    }
    const Node& value = use(reference.name, scalar.place);
    if (!value.is_scalar()) {
      refuse(scalar.place, "the variable {} is a list or a map, so it cannot be part of {}",
             reference.name, in_quotes(scalar.text));
    }
    growth_.add(value.text.size(), scalar.place);
    result += value.text;
    scalar.set_part = std::max(scalar.set_part, value.set_part);
    rest.remove_prefix(reference.length);
  }
  scalar.text = std::move(result);
}

std::string Variables::remedy() const {
  std::vector<std::string_view> names;
  for (const auto& [name, variable] : variables_) {
    if (variable.known) {
      names.push_back(name);
    }
  }
  return names.empty() ? "declare it under vars" : "vars has " + comma_list(names);
}

}  // namespace millrace::job
