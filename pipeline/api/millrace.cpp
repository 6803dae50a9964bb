#include "millrace/millrace.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "job/request.hpp"
#include "run/batch_run.hpp"
#include "run/engine.hpp"
#include "stages/builtin.hpp"

namespace millrace {
namespace {

/// Later values replace earlier ones, so that a job can be changed and run again.
void assign(job::Request::Settings& settings, const std::string& key,
            const std::vector<std::string>& values) {
  using Setting = job::Request::Settings::value_type;
  auto place = std::ranges::find(settings, key, &Setting::first) - settings.begin();
  std::erase_if(settings, [&](const Setting& setting) { return setting.first == key; });
  for (const std::string& value : values) {
    settings.emplace(settings.begin() + place++, key, value);
  }
}

}  // namespace

std::string version() {
  return MILLRACE_VERSION;
}

struct Job::State {
  job::Request request;
  bool resume = false;
};

Job::Job() : state_(std::make_unique<State>()) {}

Job::Job(const Job& other) : state_(std::make_unique<State>(*other.state_)) {}

Job& Job::operator=(const Job& other) {
  if (this != &other) {
    *state_ = *other.state_;
  }
  return *this;
}

Job::~Job() = default;

Job Job::load(const std::filesystem::path& file) {
  Job loaded;
  job::Request& request = loaded.state_->request;
  request = job::load_request(file);
  // The working directory may change before the job runs.
  request.folder = std::filesystem::current_path() / request.folder;
  return loaded;
}

Job Job::from_yaml(const std::string& text) {
  Job made;
  made.state_->request.text = text;
  return made;
}

Job& Job::input(const std::filesystem::path& path) {
  return input("", path);
}

Job& Job::input(const std::string& name, const std::filesystem::path& path) {
  assign(state_->request.inputs, name, {path});
  return *this;
}

Job& Job::inputs(const std::vector<std::filesystem::path>& paths) {
  // No paths must not mean those of the job file.
  assign(state_->request.inputs, "",
         paths.empty() ? std::vector<std::string>{""}
                       : std::vector<std::string>(paths.begin(), paths.end()));
  return *this;
}

Job& Job::stage(const std::string& yaml) {
  state_->request.stages.push_back(yaml);
  return *this;
}

Job& Job::output(const std::filesystem::path& path) {
  state_->request.output = path;
  return *this;
}

Job& Job::output_option(const std::string& key, const std::string& value) {
  assign(state_->request.output_options, key, {value});
  return *this;
}

Job& Job::variable(const std::string& name, const std::string& value) {
  assign(state_->request.variables, name, {value});
  return *this;
}

Job& Job::resource(const std::string& key, const std::string& value) {
  assign(state_->request.resources, key, {value});
  return *this;
}

Job& Job::resume(bool skip_finished) {
  state_->resume = skip_finished;
  return *this;
}

struct Engine::State {
  explicit State(const Options& options) : engine(run::Sharing{options}) {}

  stage::Registry registry = stages::builtin_stages();
  run::Engine engine;
};

Engine::Engine() : Engine(Options{}) {}

Engine::Engine(const Options& options) : state_(std::make_unique<State>(options)) {}

Engine::~Engine() = default;

Report Engine::run(const Job& job, const Observer& observer) {
  try {
    const job::Batch batch = run::find_batch(job.state_->request, state_->registry);
    Report report = state_->engine.run(batch, job.state_->resume, observer);
    run::name_items(report, batch);
    state_->engine.free_buffers();
    return report;
  } catch (...) {
    return {.error = current_error()};
  }
}

}  // namespace millrace
