#include <algorithm>
#include <fstream>

#include "job/node.hpp"
#include "job/yaml.hpp"
#include "tests/fuzz/targets/common.hpp"
#include "tests/fuzz/targets/targets.hpp"
#include "tests/support/scratch_folder.hpp"

namespace millrace::fuzz {
namespace {

namespace fs = std::filesystem;

/// Files for patterns to find. No image is opened, so they are empty.
class Sandbox : public test::ScratchFolder {
 public:
  Sandbox() {
    fs::create_directories(path() / "in/deep");
    for (const char* name :
         {"a.tif", "in/a.tif", "in/B.JPG", "in/é [1].ome.tif", "in/deep/c.png"}) {
      std::ofstream(path() / name).flush();
    }
    std::ofstream(path() / "list.txt") << "a.tif\r\n\nin/deep/*\n";
    fs::create_symlink("a.tif", path() / "link.tif");
  }
};

/// Templates may be empty, so ".{rel}." climbs too.
bool may_leave_its_folder(std::string_view path) {
  const auto holds = [&](std::string_view part) { return path.find(part) != std::string::npos; };
  return path.starts_with('/') || path.starts_with("@/") || path.ends_with('.') || holds("..") ||
         holds("./") || holds(".{");
}

void confine(std::string_view text) {
  if (may_leave_its_folder(text)) {
    fail(ErrorKind::job, "it may lead out of the sandbox");
  }
}

void confine(const job::Node& node) {
  confine(node.text);
  for (const job::Node& child : node.children) {
    confine(child);
  }
}

/// Escapes and variables can spell any path, so this looks at the values that they give.
void confine_text(const job::Request& request) {
  job::Node root = job::parse_yaml(request.text, {request.label, 1});
  const job::Node* declared = root.is_map() ? root.find("vars") : nullptr;
  job::Variables variables(job::read_map(declared ? *declared : job::Node{}), request.variables);
  for (job::Node& entry : root.children) {
    // Stages name files too.
    if (entry.key.starts_with("input") || entry.key.starts_with("output") ||
        entry.key == "stages") {
      variables.substitute(entry);
      confine(entry);
    }
  }
  for (const std::string& text : request.stages) {
    job::Node step = job::parse_yaml(text, {"-s"});
    variables.substitute(step);
    confine(step);
  }
}

void add_flag(char letter, const std::string& value, job::Request& request) {
  const std::size_t equals = value.find('=');
  const std::string key = equals == std::string::npos ? "" : value.substr(0, equals);
  const std::string setting = value.substr(equals + 1);
  if (letter == 'i') {
    confine(setting);
    request.inputs.emplace_back(key, request.folder / setting);
  } else if (letter == 'o') {
    confine(value);
    request.output = request.folder / value;
  } else if (letter == 'O' && !key.starts_with("path")) {
    request.output_options.emplace_back(key, setting);
  } else if (letter == 's') {
    request.stages.push_back(value);
  } else if (letter == 'v') {
    request.variables.emplace_back(key, setting);
  } else if (letter == 'r') {
    request.resources.emplace_back(key, setting);
  }
}

}  // namespace

void try_job(std::string_view bytes) {
  static const Sandbox sandbox;
  const std::size_t text_bytes = std::min(bytes.find('\0'), bytes.size());
  job::Request request{.text = std::string(bytes.substr(0, text_bytes)), .folder = sandbox.path()};
  for (const std::string& flag : split(bytes.substr(text_bytes), '\0')) {
    if (!flag.empty()) {
      add_flag(flag.front(), flag.substr(1), request);
    }
  }
  confine_text(request);

  const job::Batch batch = checked(request);
  const job::Job job = batch.job(batch.size() - 1);
  const ImageInfo input{.size = {640, 480}, .bands = 3, .colour = Colour::rgb};
  generate_source(job, std::vector(job.inputs.size(), input));
}

}  // namespace millrace::fuzz
