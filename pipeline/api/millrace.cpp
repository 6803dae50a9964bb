#include "millrace/millrace.hpp"

#include <algorithm>
#include <utility>

#include "batch/batch_report.hpp"
#include "batch/engine.hpp"
#include "batch/items.hpp"
#include "core/error.hpp"
#include "formats/array.hpp"
#include "job/request.hpp"
#include "plan/bound_job.hpp"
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

// Messages and reports give these names in place of an array's path.

constexpr const char* output_array_name = "<output array>";

std::string input_array_name(const std::string& input) {
  return input.empty() ? "<input array>" : fmt::format("<input array {}>", input);
}

void check_arrays(const job::Request& request) {
  for (const auto& [name, array] : request.input_arrays) {
    formats::check_array(input_array_name(name), array);
  }
  if (!request.output_region) {
    return;
  }
  const auto& [output, offset] = *request.output_region;
  formats::check_output_array(output_array_name, output);
  if (std::min({offset.x, offset.y, offset.plane}) < 0 ||
      std::max({offset.x, offset.y, offset.plane}) > max_side_px) {
    fail(ErrorKind::job, "{}: its offset, {},{} in plane {}, lies outside the result",
         output_array_name, offset.x, offset.y, offset.plane);
  }
  for (const auto& [name, array] : request.input_arrays) {
    if (formats::may_overlap(array, output)) {
      fail(ErrorKind::job, "{} overlaps {} in memory; write to a separate array", output_array_name,
           input_array_name(name));
    }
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
  state_->request.input_arrays.erase(name);
  return *this;
}

Job& Job::input(const InputArray& array) {
  return input("", array);
}

Job& Job::input(const std::string& name, const InputArray& array) {
  input(name, input_array_name(name));
  state_->request.input_arrays[name] = array;
  return *this;
}

Job& Job::inputs(const std::vector<std::filesystem::path>& paths) {
  // No paths must not mean those of the job file.
  assign(state_->request.inputs, "",
         paths.empty() ? std::vector<std::string>{""}
                       : std::vector<std::string>(paths.begin(), paths.end()));
  state_->request.input_arrays.erase("");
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
  state_->request.output_region.reset();
  return *this;
}

Job& Job::output(const OutputArray& array, const ArrayOffset& offset) {
  state_->request.output = output_array_name;
  state_->request.output_region = {array, offset};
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
      check_arrays(job.request);
      if ((job.request.output_region || !job.request.input_arrays.empty()) &&
          (phase != Phase::whole || job.portion.resume != job::Portion::Resume::nothing)) {
        fail(ErrorKind::job, "a job with an array cannot be resumed or sharded; use files instead");
      }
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

ArrayShape Engine::result_shape(const Job& job) {
  job::Request request = job.state_->request;
  request.output_region.reset();
  check_arrays(request);
  request.output = output_array_name;
  request.output_region.emplace();
  const job::Job checked = batch::find_batch(request, state_->registry).job(0);
  plan::BoundJob bound(checked);

  const auto shape_at = [&](std::int64_t plane) {
    const std::shared_ptr<const plan::Description> description = bound.description(plane);
    const ImageInfo& info = description->outputs.front();
    return ArrayShape{info.size.width, info.size.height, info.bands, info.type,
                      bound.planes().count};
  };
  const ArrayShape shape = shape_at(0);
  for (const plan::PlaneRange& planes : bound.plane_ranges()) {
    if (shape_at(planes.first) != shape) {
      fail(ErrorKind::job,
           "planes 0 and {} of the result differ in shape; choose one with the input option `page`",
           planes.first);
    }
  }
  return shape;
}

}  // namespace millrace
