#include "millrace/millrace.hpp"

#include <algorithm>
#include <utility>

#include "batch/batch_report.hpp"
#include "batch/engine.hpp"
#include "batch/items.hpp"
#include "core/error.hpp"
#include "job/request.hpp"
#include "stages/builtin.hpp"

namespace millrace {
namespace {

using Phase = job::Portion::Phase;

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
  job::Portion portion;
  std::optional<std::string> shard;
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

Job& Job::input_option(const std::string& key, const std::string& value) {
  assign(state_->request.input_options, key, {value});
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
  using enum job::Portion::Resume;
  state_->portion.resume = skip_finished ? blocks : nothing;
  return *this;
}

Job& Job::shard(int index, int count) {
  state_->shard = fmt::format("{}/{}", index, count);
  return *this;
}

Job& Job::keep_parts(bool after_merge) {
  state_->portion.keeps_parts = after_merge;
  return *this;
}

struct Engine::State {
  explicit State(const Options& options) : engine(plan::EngineCaps{options}) {}

  Report run(const Job::State& job, Phase phase, const Observer& observer) {
    try {
      job::Portion portion = job.portion;
      portion.phase = phase;
      portion.shard = job.shard ? job::read_shard(*job.shard) : Shard{};
      job::Batch batch = batch::find_batch(job.request, registry);
      batch::assign_portion(batch, portion);
      Report report = engine.run(batch, observer);
      batch::name_items(report, batch);
      engine.free_buffers();
      return report;
    } catch (...) {
      return {.error = current_error()};
    }
  }

  graph::Registry registry = stages::builtin_stages();
  batch::Engine engine;
};

Engine::Engine() : Engine(Options{}) {}

Engine::Engine(const Options& options) : state_(std::make_unique<State>(options)) {}

Engine::~Engine() = default;

Report Engine::run(const Job& job, const Observer& observer) {
  return state_->run(*job.state_, job.state_->shard ? Phase::part : Phase::whole, observer);
}

Report Engine::measure(const Job& job, const Observer& observer) {
  return state_->run(*job.state_, Phase::measure, observer);
}

Report Engine::merge(const Job& job, const Observer& observer) {
  return state_->run(*job.state_, Phase::merge, observer);
}

}  // namespace millrace
