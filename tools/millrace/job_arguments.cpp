#include "job_arguments.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "batch/items.hpp"
#include "core/error.hpp"
#include "job/node.hpp"
#include "job/paths.hpp"
#include "job/resources.hpp"
#include "process.hpp"
#include "stages/builtin.hpp"

namespace millrace::cli {
namespace {

job::Request::Settings split_settings(const std::vector<std::string>& words,
                                      std::string_view flag) {
  job::Request::Settings settings;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) {
      job::refuse({flag}, "{} must be written as NAME=VALUE", job::in_quotes(word));
    }
    settings.emplace_back(word.substr(0, equals), word.substr(equals + 1));
  }
  return settings;
}

/// Splits the NAME=PATH of -i. The name is empty for a bare path, and for a file really called
/// that.
std::pair<std::string, std::string> split_input(const std::string& word) {
  const std::size_t length = job::name_length(word);
  const bool is_named = length > 0 && word[length] == '=' && !job::name_exists(word);
  if (!is_named) {
    return {"", word};
  }
  return {word.substr(0, length), word.substr(length + 1)};
}

}  // namespace

void reclaim_job_file(JobArguments& arguments) {
  if (arguments.file || arguments.inputs.size() < 2) {
    return;
  }
  const std::string& last = arguments.inputs.back();
  if (last.ends_with(".yaml") || last.ends_with(".yml") || last.ends_with(".json")) {
    arguments.file = last;
    arguments.inputs.pop_back();
  }
}

std::vector<std::string> to_command_line(const JobArguments& arguments) {
  std::vector<std::string> words;
  if (arguments.file) {
    words.push_back(arguments.file->starts_with('-') ? "./" + *arguments.file : *arguments.file);
  }
  // Each value is joined to its flag, so that it cannot be mistaken for a flag itself.
  const auto add = [&](std::string_view flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      words.push_back(fmt::format("{}{}", flag, value));
    }
  };
  add("--input=", arguments.inputs);
  add("-I", arguments.input_options);
  add("--stage=", arguments.stages);
  if (arguments.output) {
    add("--output=", {*arguments.output});
  }
  add("-O", arguments.output_options);
  add("--set=", arguments.variables);
  for (const auto& [key, value] : arguments.resources) {
    add(std::ranges::find(job::resource_keys(), key, &job::ResourceKey::key)->flag, {"=" + value});
  }
  return words;
}

job::Request make_request(const JobArguments& arguments) {
  job::Request request =
      arguments.file ? job::load_request(*arguments.file) : job::Request{.label = "command line"};
  for (const std::string& word : arguments.inputs) {
    request.inputs.push_back(split_input(word));
  }
  request.input_options = split_settings(arguments.input_options, "-I");
  request.stages = arguments.stages;
  request.output = arguments.output;
  request.output_options = split_settings(arguments.output_options, "-O");
  request.variables = split_settings(arguments.variables, "--set");
  request.resources = arguments.resources;
  return request;
}

job::Batch batch_of(const JobArguments& arguments) {
  static const graph::Registry registry = stages::builtin_stages();
  return batch::find_batch(make_request(arguments), registry);
}

job::Job first_item(const job::Batch& batch) {
  job::Job job = batch.job(0);
  if (batch.size() > 1) {
    print_to_stderr(fmt::format("millrace: this is for {}, the first of {} files\n",
                                job.inputs.front().shown_path(), batch.size()));
  }
  return job;
}

}  // namespace millrace::cli
