#include "job/request.hpp"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "job/files.hpp"
#include "job/resources.hpp"
#include "job/steps.hpp"
#include "job/values.hpp"
#include "job/variables.hpp"
#include "job/yaml.hpp"

namespace millrace::job {
namespace {

constexpr std::size_t max_stages = 1024;

/// A key that is left out is the same as one that is left empty.
Node section(const Node& root, const std::string& key) {
  const Node* node = root.find(key);
  return node != nullptr ? *node : Node{.place = root.place, .key = key};
}

Node read_root(const Request& request) {
  const Node root = parse_yaml(request.text, {request.label, 1});
  if (!root.is_map() && !root.is_null()) {
    refuse_value(root.renamed("a job"), "a map with keys such as input, stages and output");
  }
  return read_map(root);
}

std::optional<Stage> srgb_step(const graph::Registry& registry) {
  Stage step{.definition = registry.find("icc"), .place = "metadata"};
  step.arguments.set("to", std::string("srgb"));
  step.arguments.set("intent", std::string("perceptual"));
  step.arguments.set("implicit", true);
  return step.definition != nullptr ? std::optional(step) : std::nullopt;
}

/// The version comes first, since a later one may well have keys that this one lacks.
void check_top_level(const Node& root) {
  const Node* version = root.find("version");
  if (version != nullptr && read_integer(*version, {.minimum = 1}) != 1) {
    refuse(version->place, "version {} of the job format needs a newer Millrace; this one reads 1",
           version->text);
  }
  check_keys(root,
             {{"version", "vars", "input", "inputs", "stages", "output", "outputs", "resources"}},
             "a job");
}

}  // namespace

Request load_request(const std::filesystem::path& file) {
  Request request;
  request.label = file.string();
  // One byte more than the limit shows that it is passed, however long the file or pipe is.
  request.text.resize(max_text_bytes + 1);
  std::ifstream stream(file, std::ios::binary);
  stream.read(request.text.data(), std::ssize(request.text));
  if (stream.fail() && !stream.eof()) {
    refuse({request.label}, "cannot read the job file: {}", std::generic_category().message(errno));
  }
  request.text.resize(stream.gcount());
  request.text.shrink_to_fit();
  check_length(request.text, request.label);
  if (request.text.empty()) {
    refuse({request.label}, "the job file is empty");
  }
  // A pipe lies in no folder of the user's.
  if (std::filesystem::is_regular_file(file)) {
    request.folder = file.parent_path();
  }
  return request;
}

Batch check_batch(const Request& request, const graph::Registry& registry, const FileFacts& facts) {
  Node root = read_root(request);
  Variables variables(read_map(section(root, "vars")), request.variables);
  for (Node& entry : root.children) {
    if (entry.key != "vars") {
      variables.substitute(entry);
    }
  }
  check_top_level(root);

  std::vector<Node> stages = read_list(section(root, "stages"), max_stages);
  for (const std::string& text : request.stages) {
    variables.substitute(stages.emplace_back(parse_yaml(text, {"-s"})));
  }
  variables.check_all_known();

  Outline outline;
  Job& job = outline.job;
  ImageNames images;
  read_inputs(root, request, images, outline);
  job.steps = read_steps(stages, registry, request, images);
  if (images.count() == 0) {
    refuse({request.label}, "there is no input; add \"input: PATH\" or -i PATH");
  }
  read_outputs(root, request, images, outline);
  job.to_srgb = srgb_step(registry);
  job.resources = read_resources(read_map(section(root, "resources")), request.resources);
  outline.recipe += recipe_of(job.steps, job.resources);
  return {std::move(outline), facts};
}

Job check(const Request& request, const graph::Registry& registry) {
  return check_batch(request, registry).job(0);
}

}  // namespace millrace::job
