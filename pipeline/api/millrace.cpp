#include "millrace/millrace.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "api/image_json.hpp"
#include "batch/batch_report.hpp"
#include "batch/engine.hpp"
#include "batch/items.hpp"
#include "batch/targets.hpp"
#include "core/error.hpp"
#include "formats/array.hpp"
#include "job/request.hpp"
#include "plan/bound_job.hpp"
#include "stages/builtin.hpp"
#include "stages/custom/tile_function.hpp"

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
  for (const auto& [name, image] : request.callers_images) {
    if (const auto* array = std::get_if<InputArray>(&image)) {
      formats::check_array(input_array_name(name), *array);
    } else {
      formats::check_reader(input_array_name(name), std::get<InputReader>(image));
    }
  }
  if (!request.output_region || request.output_region->tiles) {
    return;
  }
  const auto& [output, offset, tiles] = *request.output_region;
  formats::check_output_array(output_array_name, output);
  if (std::min({offset.x, offset.y, offset.plane}) < 0 ||
      std::max({offset.x, offset.y, offset.plane}) > max_side_px) {
    fail(ErrorKind::job, "{}: its offset, {},{} in plane {}, lies outside the result",
         output_array_name, offset.x, offset.y, offset.plane);
  }
  for (const auto& [name, image] : request.callers_images) {
    const auto* array = std::get_if<InputArray>(&image);
    if (array != nullptr && formats::may_overlap(*array, output)) {
      fail(ErrorKind::job, "{} overlaps {} in memory; write to a separate array", output_array_name,
           input_array_name(name));
    }
  }
}

/// The built-in stages and the caller's own. A checked job points into the registry.
std::shared_ptr<const graph::Registry> registry_with(
    const std::map<std::string, TileFunction>& functions) {
  static const auto builtin = std::make_shared<const graph::Registry>(stages::builtin_stages());
  if (functions.empty()) {
    return builtin;
  }
  std::vector<graph::Definition> definitions = builtin->all();
  for (const auto& [name, function] : functions) {
    if (builtin->find(name) != nullptr) {
      fail(ErrorKind::job, "there is already a stage called {}; choose another name", name);
    }
    definitions.push_back(stages::tile_function_stage(name, function));
  }
  return std::make_shared<const graph::Registry>(std::move(definitions));
}

/// A job whose one result is described but not computed.
class DescribedResult {
 public:
  /// Throws Error if the job is wrong, or if the result's planes differ in shape.
  DescribedResult(const job::Request& request, const graph::Registry& registry)
      : job_(checked_without_output(request, registry)), bound_(job_), shape_(shape_at(0)) {
    for (const plan::PlaneRange& planes : bound_.plane_ranges()) {
      if (shape_at(planes.first) != shape_) {
        fail(ErrorKind::job,
             "planes 0 and {} of the result differ in shape; choose one with the input option "
             "`page`",
             planes.first);
      }
    }
  }

  const ArrayShape& shape() const { return shape_; }

  std::string json() {
    const bool has_input = !job_.inputs.empty();
    formats::Header header =
        has_input ? bound_.open_inputs(0).front()->header() : formats::Header{};
    header.info = bound_.description(0)->outputs.front();
    return json_text(
        image_json(has_input ? job_.inputs.front().shown_path() : "", header, bound_.planes()));
  }

 private:
  static job::Job checked_without_output(job::Request request, const graph::Registry& registry) {
    request.output_region.reset();
    check_arrays(request);
    request.output = output_array_name;
    request.output_region.emplace();
    return batch::find_batch(request, registry).job(0);
  }

  ArrayShape shape_at(std::int64_t plane) {
    const std::shared_ptr<const plan::Description> description = bound_.description(plane);
    const ImageInfo& info = description->outputs.front();
    return {info.size.width, info.size.height, info.bands, info.type, bound_.planes().count};
  }

  job::Job job_;
  plan::BoundJob bound_;
  ArrayShape shape_;
};

}  // namespace

std::string version() {
  return MILLRACE_VERSION;
}

std::int64_t parse_memory_size(const std::string& text, const std::string& name) {
  return job::read_bytes(job::Node::scalar({"resources"}, name, text));
}

struct Job::State {
  job::Request request;
  job::Portion portion;
  std::optional<std::string> shard;
  std::map<std::string, TileFunction> functions;
  std::shared_ptr<exec::ReductionCache> statistics;
  int nesting_depth = 0;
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

Job Job::from_yaml(const std::string& text, const std::filesystem::path& folder) {
  Job made;
  made.state_->request.text = text;
  made.state_->request.folder = folder;
  return made;
}

Job& Job::input(const std::filesystem::path& path) {
  return input("", path);
}

Job& Job::input(const std::string& name, const std::filesystem::path& path) {
  assign(state_->request.inputs, name, {path});
  state_->request.callers_images.erase(name);
  return *this;
}

Job& Job::input(const InputArray& array) {
  return input("", array);
}

Job& Job::input(const std::string& name, const InputArray& array) {
  input(name, input_array_name(name));
  state_->request.callers_images[name] = array;
  return *this;
}

Job& Job::input(const std::string& name, InputReader reader) {
  input(name, input_array_name(name));
  state_->request.callers_images[name] = std::move(reader);
  return *this;
}

Job& Job::inputs(const std::vector<std::filesystem::path>& paths) {
  // No paths must not mean those of the job file.
  assign(state_->request.inputs, "",
         paths.empty() ? std::vector<std::string>{""}
                       : std::vector<std::string>(paths.begin(), paths.end()));
  state_->request.callers_images.erase("");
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

Job& Job::output(OutputTiles tiles) {
  state_->request.output = "<output tiles>";
  state_->request.output_region = {.tiles = std::move(tiles)};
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

Job& Job::define_stage(const std::string& name, TileFunction function) {
  state_->functions[name] = std::move(function);
  return *this;
}

Job& Job::share_statistics() {
  state_->statistics = std::make_shared<exec::ReductionCache>(exec::ReductionCache::Runs::regions);
  return *this;
}

Job& Job::nested(int depth) {
  state_->nesting_depth = depth;
  return *this;
}

void Job::check() const {
  check_arrays(state_->request);
  job::check_template(state_->request, *registry_with(state_->functions));
}

struct Engine::State {
  explicit State(const Options& options)
      : keeps_buffers(options.keeps_buffers), engine(plan::EngineCaps{options}) {}

  Report run(const Job::State& job, Phase phase, const Observer& observer) {
    try {
      check_arrays(job.request);
      if (phase != Phase::whole || job.portion.resume != job::Portion::Resume::nothing) {
        refuse_to_divide(job);
      }
      job::Portion portion = job.portion;
      portion.phase = phase;
      portion.shard = job.shard ? job::read_shard(*job.shard) : Shard{};
      const std::shared_ptr<const graph::Registry> registry = registry_with(job.functions);
      job::Batch batch = batch::find_batch(job.request, *registry);
      batch.resources().nesting_depth = job.nesting_depth;
      batch::assign_portion(batch, portion);
      Report report = engine.run(batch, observer, nullptr, job.statistics.get());
      batch::name_items(report, batch);
      if (!keeps_buffers) {
        engine.free_buffers();
      }
      return report;
    } catch (...) {
      return {.error = current_error()};
    }
  }

  /// Throws if the job depends on the calling program, which no other run could repeat.
  static void refuse_to_divide(const Job::State& job) {
    if (job.request.output_region || !job.request.callers_images.empty()) {
      fail(ErrorKind::job, "a job with an array cannot be resumed or sharded; use files instead");
    }
    if (!job.functions.empty()) {
      fail(ErrorKind::job, "a job that calls a function on its tiles cannot be resumed or sharded");
    }
  }

  bool keeps_buffers;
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

// NOLINTBEGIN(readability-convert-member-functions-to-static): they are part of an engine's API.

ArrayShape Engine::result_shape(const Job& job) {
  return DescribedResult(job.state_->request, *registry_with(job.state_->functions)).shape();
}

std::string Engine::describe(const Job& job) {
  return DescribedResult(job.state_->request, *registry_with(job.state_->functions)).json();
}

Engine::Sharding Engine::sharding(const Job& job) {
  State::refuse_to_divide(*job.state_);
  const job::Batch batch = batch::find_batch(job.state_->request, *registry_with({}));
  if (!batch::is_divided_by_regions(batch)) {
    return {0, static_cast<int>(std::min<std::size_t>(batch.size(), job::most_shards))};
  }
  const job::Job item = batch.job(0);
  plan::BoundJob bound(item);
  return {batch::rounds_to_measure(bound), job::most_shards};
}

// NOLINTEND(readability-convert-member-functions-to-static)

void Engine::free_buffers() {
  state_->engine.free_buffers();
}

}  // namespace millrace
