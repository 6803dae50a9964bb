#include "server/submission.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <vector>

#include "core/text.hpp"
#include "job/node.hpp"
#include "job/yaml.hpp"
#include "server/http_error.hpp"

namespace millrace::server {
namespace {

using job::Node;

std::string read_text(const Node& node, std::string_view expected) {
  if (!node.is_scalar() || node.text.empty()) {
    job::refuse_value(node, expected);
  }
  return node.text;
}

/// Writes a node in flow style, which is how --set takes a list or a map.
std::string to_flow_yaml(const Node& node) {
  if (node.is_scalar() || node.is_null()) {
    return node.is_null() ? "null" : json_string(node.text);
  }
  std::vector<std::string> items;
  items.reserve(node.children.size());
  for (const Node& child : node.children) {
    items.push_back((node.is_map() ? json_string(child.key) + ": " : "") + to_flow_yaml(child));
  }
  return node.is_map() ? fmt::format("{{{}}}", fmt::join(items, ", "))
                       : fmt::format("[{}]", fmt::join(items, ", "));
}

void add_inputs(const std::string& name, const Node& paths, Submission& submission) {
  const bool is_several = paths.is_list() && !paths.children.empty();
  for (const Node& path : is_several ? paths.children : std::vector{paths}) {
    submission.inputs.emplace_back(
        name,
        read_text(path.renamed("input"), "a path, a list of them, or a map of names to those"));
  }
}

void read_input_override(const Node& node, Submission& submission) {
  if (!node.is_map()) {
    add_inputs("", node, submission);
    return;
  }
  if (node.find("path") != nullptr) {
    job::refuse(node.place,
                "a request gives only an input's path; set its other keys in input_keys");
  }
  for (const Node& named : node.children) {
    add_inputs(named.key, named, submission);
  }
}

std::string read_key_value(const Node& key) {
  return key.is_list() ? to_flow_yaml(key) : read_text(key, "a word, a number or a list");
}

void read_output_override(const Node& node, Submission& submission) {
  if (!node.is_map()) {
    submission.output_keys.emplace_back("path", read_text(node, "a path, or a map of output keys"));
    return;
  }
  for (const Node& key : node.children) {
    submission.output_keys.emplace_back(key.key, read_key_value(key));
  }
}

void read_variable_overrides(const Node& node, Submission& submission) {
  const Node variables = job::read_map(node);
  for (const Node& variable : variables.children) {
    if (variable.is_null()) {
      job::refuse_value(variable, "a text, a number, a list or a map");
    }
    submission.variables.emplace_back(
        variable.key, variable.is_scalar() ? variable.text : to_flow_yaml(variable));
  }
}

job::RequestSandbox make_sandbox(const Submission& submission, const Settings& settings) {
  job::RequestSandbox sandbox{{.root = settings.root, .own_folder = submission.own_folder}};
  sandbox.trusts_text = !submission.preset.empty();
  sandbox.allows_code = settings.allows_kernels;
  sandbox.loaders = settings.loaders;
  sandbox.readable = settings.readable;
  sandbox.writable = settings.writable;
  // The files in the state folder are listed too, since that folder may be the root itself.
  const std::string queue = settings.queue_file();
  for (const std::filesystem::path& folder : std::initializer_list<std::filesystem::path>{
           settings.state, settings.presets, settings.uploads(), queue, queue + "-wal"}) {
    const auto holds_it = [&](const std::string& other) { return lies_in(folder, other); };
    if (folder != settings.root &&
        (holds_it(settings.root) || std::ranges::any_of(settings.readable, holds_it))) {
      sandbox.closed.push_back(folder);
    }
  }
  return sandbox;
}

}  // namespace

Submission read_submission(const std::string& body) {
  const Node root = job::parse_yaml(body, {"job", 1});
  const Node* preset = root.find("preset");
  const Node* text = root.find("job");
  if (preset == nullptr && text == nullptr) {
    return {.text = body};
  }
  job::check_keys(root,
                  {preset != nullptr ? "preset" : "job", "input", "input_keys", "output", "vars"},
                  "the request");
  Submission submission;
  if (preset != nullptr) {
    submission.preset = read_text(*preset, "the name of a preset");
  } else {
    submission.text = read_text(*text, "the text of a job file");
  }
  for (const Node& entry : root.children) {
    if (entry.key == "input" && !entry.is_null()) {
      read_input_override(entry, submission);
    } else if (entry.key == "input_keys") {
      const Node keys = job::read_map(entry);
      for (const Node& key : keys.children) {
        submission.input_keys.emplace_back(key.key, read_key_value(key));
      }
    } else if (entry.key == "output" && !entry.is_null()) {
      read_output_override(entry, submission);
    } else if (entry.key == "vars") {
      read_variable_overrides(entry, submission);
    }
  }
  return submission;
}

std::string read_preset(const std::string& name, const Settings& settings) {
  if (settings.presets.empty()) {
    reject(404, "there is no preset {}; the server has no --presets", job::in_quotes(name));
  }
  // The client's text is only compared with names, and never becomes a path.
  std::vector<std::filesystem::path> files;
  std::ranges::copy(std::filesystem::directory_iterator(settings.presets),
                    std::back_inserter(files));
  std::ranges::sort(files);
  std::vector<std::string> names;
  for (const std::filesystem::path& file : files) {
    const std::string extension = job::lower_extension(file);
    if (extension == ".yaml" || extension == ".yml" || extension == ".json") {
      if (names.emplace_back(file.stem()) == name) {
        return job::load_request(file).text;
      }
    }
  }
  reject(404, "there is no preset {}; the server has {}", job::in_quotes(name),
         names.empty() ? "none" : job::comma_list(names));
}

job::Request make_request(const Submission& submission, const Settings& settings) {
  // The root may have been replaced or remounted, and the sandbox refers to it by path.
  std::filesystem::current_path(settings.root);
  const bool is_preset = !submission.preset.empty();
  job::Request request{
      .text = submission.text,
      .label = is_preset ? submission.preset : "job",
      .folder = is_preset ? settings.presets : "",
      .inputs = submission.inputs,
      .input_options = submission.input_keys,
      .variables = submission.variables,
      .sandbox = std::make_shared<job::RequestSandbox>(make_sandbox(submission, settings))};
  for (const auto& [key, value] : submission.output_keys) {
    if (key == "path") {
      request.output = value;
    } else {
      request.output_options.emplace_back(key, value);
    }
  }
  // These three flags cap all jobs together, so they do not override what one job asks for.
  std::ranges::copy_if(settings.resources, std::back_inserter(request.resources),
                       [](const auto& setting) {
                         return setting.first != "device_memory" &&
                                setting.first != "host_memory" && setting.first != "threads";
                       });
  return request;
}

}  // namespace millrace::server
