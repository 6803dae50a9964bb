#include "plan/planner.hpp"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"
#include "plan/bounds.hpp"
#include "plan/layers.hpp"

namespace millrace::plan {
namespace {

using Passes = Scope::Passes;

/// With less host memory than this for each output, none of it is spent on writing faster.
constexpr std::int64_t ample_host_bytes = 128 * mib;

/// On a device that shares the host's memory, no more of it goes to rings, however large a plane
/// is.
constexpr std::int64_t most_shared_ring_bytes = 512 * mib;

/// Appends the two stores of a function of the caller's: its tiles and its results.
void add_function_stores(const Graph& graph, const graph::Node& node, std::vector<Store>& stores) {
  const auto& results = std::get<graph::Read>(node.operation);
  const graph::TileCall& call = *results.call;
  const Size padded{call.side_px(), call.side_px()};
  const Size tile{call.function.tile_px, call.function.tile_px};
  const Store spool{.name = "the results of " + node.label,
                    .layout = {{node.size, smaller(node.size, tile)}},
                    .bands = node.bands,
                    .type = results.type,
                    .is_spool = true};
  const std::int64_t batch_bytes =
      call.function.batch * padded.area() * (call.info.pixel_bytes() + spool.pixel_bytes());
  // One writer fills a batch or stores its results while the other is in the function.
  stores.push_back({.name = "the tiles of " + node.label,
                    .layout = {.grid = {graph[call.tiles].size, padded},
                               .worker_bytes = batch_bytes,
                               .useful_workers = 2},
                    .bands = call.info.bands,
                    .type = call.info.type,
                    .call = results.call});
  stores.push_back(spool);
}

/// Appends the two stores of each ring and of each function, as the description has numbered them.
void add_paired_stores(const Graph& graph, const std::vector<Ring>& rings,
                       std::vector<Store>& stores) {
  for (const graph::Node& node : graph) {
    const auto* read = std::get_if<graph::Read>(&node.operation);
    if (read != nullptr && read->call) {
      add_function_stores(graph, node, stores);
    } else if (read != nullptr && read->planes && read->store > stores.size()) {
      const Ring& ring = *std::ranges::find(rings, stores.size(), &Ring::store_id);
      stores.insert(stores.end(), {ring.store, read_store_of(ring)});
    }
  }
}

bool reads_any(const Pass& pass, const Work& work, const std::function<bool(const Store&)>& test) {
  return std::ranges::any_of(order_of_reads(pass),
                             [&](const auto& read) { return test(work.stores[read.first]); });
}

bool is_in_scope(const Pass& pass, const Work& work, Passes wanted) {
  // Before scheduling, the only spools are those of levels, of functions and of rings.
  const bool is_from_levels =
      reads_any(pass, work, [](const Store& store) { return store.is_spool && !store.ring; });
  switch (wanted) {
    case Passes::measuring:
      return pass.measures() || pass.product.is_ring;
    case Passes::from_inputs:
      return !is_from_levels;
    case Passes::from_levels:
      return is_from_levels;
    default:
      return true;
  }
}

/// Returns the first pass whose chunks are not the ones asked for, or null.
const PlannedPass* with_other_chunks(const ScheduledWork& scheduled, Size asked) {
  const auto found = std::ranges::find_if(scheduled.passes, [&](const PlannedPass& planned) {
    return !planned.pass.measures() &&
           planned.schedule.walk.chunks.block != planned.pass.chunk_for(asked);
  });
  return found == scheduled.passes.end() ? nullptr : &*found;
}

bool is_encoded_on_device(const ScheduledWork& scheduled, StoreId store) {
  return std::ranges::any_of(scheduled.passes, [&](const PlannedPass& planned) {
    return std::ranges::any_of(planned.schedule.encoded, [&](const EncodedWrite& each) {
      return planned.pass.writes[each.write].store == store;
    });
  });
}

/// Whether the passes have the tuned chunk, and have not lost the device's encoder because of it.
bool has_tuned_chunk(const ScheduledWork& scheduled, Size chunk) {
  for (StoreId id = 0; id < scheduled.stores.size(); ++id) {
    const Store& store = scheduled.stores[id];
    if (store.output && store.output->layer == Layer{} && store.encoder != CodecChoice::host &&
        !is_encoded_on_device(scheduled, id)) {
      return false;
    }
  }
  return with_other_chunks(scheduled, chunk) == nullptr;
}

/// Builds one Plan. Its run() lists the decisions in the order in which they are made.
class Planner {
 public:
  Planner(BoundJob& bound, const PlaneRange& planes, const Scope& scope, const Machine& machine)
      : bound_(bound),
        job_(bound.job()),
        resources_(job_.resources),
        scope_(scope),
        machine_(machine),
        plan_{.planes = planes, .scope = scope, .description = bound.description(planes.first)} {
    if (scope.passes == Passes::from_levels) {
      // A configuration that was chosen for the whole job does not suit its last, small levels.
      resources_.launch = {};
    }
  }

  Plan run() && {
    warn_of_losses();
    if (!computes_outputs()) {
      size_all_rings(SampleType::float32);
      if (Work work = build_work(false); work.passes.empty()) {
        plan_.stores = std::move(work.stores);
        plan_.budgets = settle_budgets(resources_, bound_.caps(), {}, false);
        return std::move(plan_);
      }
    }
    plan_.devices = machine_.select_devices(plan_.warnings);
    settle_all_budgets();
    ScheduledWork scheduled = schedule_beside_rings();
    warn_of_unmet_requests(scheduled);
    warn_of_host_decoders(scheduled);
    list_steps(std::move(scheduled));
    return std::move(plan_);
  }

 private:
  const Description& description() const { return *plan_.description; }

  bool computes_outputs() const {
    return scope_.passes == Passes::all || scope_.passes == Passes::from_inputs;
  }

  void warn(std::string message) { plan_.warnings.push_back(std::move(message)); }

  void warn_of_losses() {
    const BoundJob::Sources& inputs = bound_.open_inputs(plan_.planes.first);
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      for (const std::string& what : inputs[index]->header().unread_metadata) {
        warn(fmt::format("{}: its {} will not be in the output", job_.inputs[index].shown_path(),
                         what));
      }
    }
    for (std::size_t index = 0; index < job_.outputs.size(); ++index) {
      const job::Output& output = job_.outputs[index];
      std::ranges::move(
          bound_.driver_of(index).losses(output.path, description().outputs[index], output.format),
          std::back_inserter(plan_.warnings));
      if (bound_.planes().series.size() > 1 && !output.is_split() &&
          output.format.layout != Layout::ome) {
        warn(fmt::format(
            "{}: only an .ome.tif keeps the input's division into images, with their axes",
            output.path.string()));
      }
    }
    std::ranges::copy(description().warnings, std::back_inserter(plan_.warnings));
  }

  bool computes_in_float64() const {
    const auto lacking = std::ranges::find(plan_.devices, false, &DeviceInfo::has_float64);
    if (description().wants_float64 && lacking != plan_.devices.end() &&
        resources_.precision != job::Precision::float32) {
      fail(ErrorKind::device,
           "{} has no float64 arithmetic, which this job needs to keep every digit; choose "
           "another device, as with --device cpu, or accept rounding with --precision float32",
           lacking->name);
    }
    return description().wants_float64 && lacking == plan_.devices.end();
  }

  /// Any device may get any chunk, so all compute in one precision and the steps fit the smallest.
  void settle_all_budgets() {
    const bool in_float64 = computes_in_float64();
    for (const DeviceInfo& device : plan_.devices) {
      plan_.device_budgets.push_back(settle_budgets(resources_, bound_.caps(), device, in_float64));
    }
    plan_.budgets = plan_.device_budgets.front();
    Limits& limits = plan_.budgets.limits;
    limits.devices = static_cast<int>(plan_.devices.size());
    for (const Budgets& own : plan_.device_budgets) {
      limits.device_bytes = std::min(limits.device_bytes, own.limits.device_bytes);
      limits.max_alloc_bytes = std::min(limits.max_alloc_bytes, own.limits.max_alloc_bytes);
    }
  }

  bool devices_have(DeviceCodec codec) const {
    return std::ranges::all_of(plan_.devices, [&](const DeviceInfo& device) {
      return machine_.has_working_codec(device, codec);
    });
  }

  bool devices_encode(const BlockLayout& layout) const {
    return devices_have(layout.jpeg ? DeviceCodec::jpeg_encoder : DeviceCodec::deflate);
  }

  CodecChoice encoder_for(CodecChoice asked, const Store& store) const {
    const bool has_gpu = !plan_.devices.empty() && plan_.devices.front().type == "gpu";
    const bool is_wanted = asked == CodecChoice::automatic
                               ? has_gpu && device_encodes_sooner(store, plan_.budgets.limits)
                               : asked == CodecChoice::device;
    return is_wanted && store.layout.packed_writers > 0 && devices_encode(store.layout)
               ? asked
               : CodecChoice::host;
  }

  /// The tile cache lies on the device that decodes, so no other device could share the pass.
  CodecChoice decoder_for(const job::Input& input, const Store& store) const {
    const CodecChoice asked = input.reading.decoder;
    if (asked == CodecChoice::device && !decodable_format(store)) {
      fail(ErrorKind::job,
           "{}: the device cannot decode {}; it takes TIFF with deflate, LZW or JPEG, and "
           "sequential JPEG files, whose pixels need no turning or converting; use decoder: auto",
           input.place, store.name);
    }
    if (asked == CodecChoice::host || plan_.devices.size() != 1) {
      return CodecChoice::host;
    }
    const DeviceInfo& device = plan_.devices.front();
    const bool is_wanted =
        asked == CodecChoice::device ||
        (device.type == "gpu" && !device.unified_memory &&
         device_decodes_sooner(store, store.layout.grid.count(), plan_.budgets.limits));
    return is_wanted && devices_have(store.layout.streams.value().decoder()) ? asked
                                                                             : CodecChoice::host;
  }

  Store output_store(std::size_t output, Layer layer) const {
    const std::filesystem::path& path = job_.outputs[output].path;
    const ImageInfo& info = description().outputs[output];
    const OutputFormat& format = plan_.formats[output];
    Store store{.name = path,
                .layout = bound_.driver_of(output).layout(path, info, format, layer),
                .output = OutputLayer{output, layer}};
    if (layer.level > 0) {
      store.name = fmt::format("level {} of {}", layer.level, store.name);
    }
    if (layer.is_mask) {
      store.name = "the mask of " + store.name;
    } else {
      store.bands = info.bands;
      store.type = info.type;
    }
    store.encoder = encoder_for(format.encoder, store);
    return store;
  }

  /// Lists the stores in the order that StoreId gives, and the passes of the scope. With
  /// `is_frugal`, the outputs' writers use as little memory as they can.
  Work build_work(bool is_frugal) {
    std::vector<Store> stores;
    std::vector<OutputLayers> outputs;
    const auto add_layer = [&](std::size_t output, Layer layer) {
      outputs[output].stores[layer] = stores.size();
      stores.push_back(output_store(output, layer));
    };
    for (std::size_t input = 0; input < job_.inputs.size(); ++input) {
      Store& store = stores.emplace_back(input_store(bound_, {input}, plan_.planes.first));
      store.decoder = decoder_for(job_.inputs[input], store);
    }
    plan_.formats.clear();
    for (std::size_t output = 0; output < job_.outputs.size(); ++output) {
      OutputFormat& format = plan_.formats.emplace_back(bound_.format_of(output));
      format.is_frugal = is_frugal;
      format.is_in_parts = scope_.passes != Passes::all;
      outputs.push_back({.filter = levels_filter_for(description().outputs[output], format),
                         .shards = format.is_in_parts ? scope_.shard.count : 0});
      add_layer(output, {});
    }
    for (const std::size_t input : description().masks) {
      stores.push_back(input_store(bound_, {input, true}, plan_.planes.first));
    }
    add_paired_stores(description().graph, plan_.rings, stores);
    for (std::size_t output = 0; output < job_.outputs.size(); ++output) {
      const std::vector<Layer> layers = bound_.driver_of(output).layers(
          job_.outputs[output].path, description().outputs[output], plan_.formats[output]);
      for (const Layer layer : std::span(layers).subspan(1)) {
        add_layer(output, layer);
      }
    }

    Work work = work_for_layers(with_rings(description(), plan_.rings), std::move(stores), outputs);
    std::erase_if(work.passes,
                  [&](const Pass& pass) { return !is_in_scope(pass, work, scope_.passes); });
    divide_passes(work);
    return work;
  }

  /// Records how the passes are divided among shards. It looks at them before they are scheduled,
  /// so that shards with different devices and budgets agree.
  void divide_passes(const Work& work) {
    const auto is_sequential = [](const Store& store) { return store.layout.sequential; };
    plan_.measurements.clear();
    for (const auto& [reduction, round] :
         measuring_rounds(description().graph, description().writes)) {
      // Several products may each have a pass for one measurement.
      const auto pass = std::ranges::find_if(work.passes, [id = reduction](const Pass& each) {
        return each.measures() && each.reduction == id;
      });
      if (pass != work.passes.end()) {
        plan_.measurements.push_back(
            {*pass, cuts_for(*pass, work.stores), reads_any(*pass, work, is_sequential), round});
      }
    }
    for (const Pass& pass : work.passes) {
      if (!pass.measures() && !pass.product.is_ring && scope_.passes == Passes::from_inputs) {
        const Cuts cuts = cuts_for(pass, work.stores);
        const Rect region =
            region_of({pass.size(), pass.whole_files(work.stores)}, scope_.shard, cuts);
        for (const Write& write : pass.writes) {
          plan_.shard_regions[write.store] = write.share_of(region);
        }
      }
    }
  }

  /// Sizes the rings, unless the scope has no pass that reads one.
  void size_all_rings(SampleType real) {
    plan_.rings = size_rings(description(), bound_.input_series(plan_.planes.first), real);
    if (scope_.passes == Passes::from_levels) {
      std::ranges::for_each(plan_.rings, [](Ring& ring) { ring.slots = 0; });
    }
  }

  /// Gives up to half of the device's memory to rings, unless the passes then do not fit.
  ScheduledWork schedule_beside_rings() {
    Limits& limits = plan_.budgets.limits;
    if (plan_.devices.size() == 1) {
      // The buffers of a pass serve every plane, so their allocation costs each only a share.
      limits.speed.allocating_s_per_byte /= static_cast<double>(bound_.most_planes(plan_.planes));
    }
    const Limits full = limits;
    size_all_rings(limits.style.real_type());
    std::int64_t room_bytes =
        plan_.devices.size() == 1 && scope_.has_resident_rings ? full.device_bytes / 2 : 0;
    if (full.unified_memory) {
      room_bytes = std::min(room_bytes, most_shared_ring_bytes);
    }
    std::int64_t resident_bytes = make_resident(plan_.rings, room_bytes, full.max_alloc_bytes);
    limits.device_bytes -= resident_bytes;
    if (resident_bytes > 0 && !try_schedule(build_work(true), limits)) {
      size_all_rings(limits.style.real_type());
      limits.device_bytes += std::exchange(resident_bytes, 0);
    }
    ScheduledWork scheduled = schedule();
    make_room_for_overlap(scheduled);
    hold_device_memory(scheduled, resident_bytes);
    limits.device_bytes += resident_bytes;
    return scheduled;
  }

  /// The passes of a stack take turns plane by plane, so they keep their buffers if all fit at
  /// once.
  void hold_device_memory(const ScheduledWork& scheduled, std::int64_t resident_bytes) {
    std::int64_t all_bytes = 0;
    std::int64_t largest_bytes = 0;
    for (const PlannedPass& planned : scheduled.passes) {
      all_bytes += planned.schedule.device_bytes;
      largest_bytes = std::max(largest_bytes, planned.schedule.device_bytes);
    }
    plan_.keeps_streams = plan_.devices.size() == 1 && bound_.most_planes(plan_.planes) > 1 &&
                          all_bytes <= plan_.budgets.limits.device_bytes;
    if (plan_.keeps_streams || resident_bytes > 0) {
      plan_.held_device_bytes = resident_bytes + (plan_.keeps_streams ? all_bytes : largest_bytes);
    }
  }

  /// Tries the preferred limits before the run's full ones. Under each it tries the fast way first,
  /// and then the frugal one.
  ScheduledWork schedule() {
    Limits& limits = plan_.budgets.limits;
    const Limits full = limits;
    for (const memory::Bytes& preferred : plan_.budgets.preferred) {
      limits.device_bytes = std::min(full.device_bytes, preferred.device);
      limits.host_bytes = std::min(full.host_bytes, preferred.host);
      std::optional<ScheduledWork> scheduled = try_fast_schedule();
      if (!scheduled) {
        scheduled = try_schedule(build_work(true), limits);
      }
      if (scheduled) {
        return std::move(*scheduled);
      }
    }
    limits = full;
    std::optional<ScheduledWork> scheduled = try_fast_schedule();
    return scheduled ? std::move(*scheduled) : schedule_work(build_work(true), limits);
  }

  /// The passes before and after a caller's function run at the same time if they fit in the caps
  /// together, and those before and after a ring then keep their buffers. So each gets an equal
  /// share of the caps, unless that would split a pass.
  void make_room_for_overlap(ScheduledWork& scheduled) {
    Limits share = plan_.budgets.limits;
    const std::int64_t cuts = std::ssize(description().tiles) + std::ssize(description().rings);
    if (cuts == 0 || fit_together(scheduled.passes, share)) {
      return;
    }
    share.device_bytes /= description().rings.empty() ? cuts + 1 : std::ssize(scheduled.passes);
    share.host_bytes /= std::ssize(description().tiles) + 1;
    const std::vector<OutputFormat> formats = plan_.formats;
    std::optional<ScheduledWork> shared = try_schedule(build_work(true), share);
    if (shared && shared->passes.size() <= scheduled.passes.size()) {
      scheduled = std::move(*shared);
    } else {
      plan_.formats = formats;
    }
  }

  /// Schedules as tuning says, or else with memory to spare for writing faster.
  std::optional<ScheduledWork> try_fast_schedule() {
    const Limits& limits = plan_.budgets.limits;
    const bool is_frugal = limits.host_bytes < ample_host_bytes * std::ssize(job_.outputs);
    const Work work = build_work(is_frugal);
    plan_.tuning_key = tuning_key_of(plan_.devices.front(), work, limits.style, resources_);
    std::optional<ScheduledWork> scheduled =
        resources_.use_tuning ? try_tuned_schedule(work) : std::nullopt;
    if (!scheduled && !is_frugal) {
      scheduled = try_schedule(work, limits);
    }
    return scheduled;
  }

  /// Tries the stored configuration, and then the same without its chunk.
  std::optional<ScheduledWork> try_tuned_schedule(const Work& work) {
    const job::LaunchConfig tuned =
        machine_.recall_tuning(plan_.tuning_key).value_or(job::LaunchConfig{});
    for (const std::optional<Size> chunk : {tuned.chunk, std::optional<Size>()}) {
      job::LaunchConfig config = tuned;
      config.chunk = chunk;
      if (config == job::LaunchConfig{}) {
        break;
      }
      Limits limits = plan_.budgets.limits;
      apply_launch_config(config, limits);
      apply_launch_config(resources_.launch, limits);
      std::optional<ScheduledWork> scheduled = try_schedule(work, limits);
      if (scheduled && (resources_.launch.chunk || !chunk || has_tuned_chunk(*scheduled, *chunk))) {
        plan_.budgets.limits = limits;
        plan_.is_tuned = true;
        return scheduled;
      }
    }
    return std::nullopt;
  }

  void warn_of_unmet_requests(const ScheduledWork& scheduled) {
    if (const std::optional<Size> asked = resources_.launch.chunk) {
      if (const PlannedPass* planned = with_other_chunks(scheduled, *asked)) {
        const Size used = planned->schedule.walk.chunks.block;
        warn(fmt::format("chunks of {}x{} do not fit the limits, so they are {}x{}", asked->width,
                         asked->height, used.width, used.height));
      }
    }
    for (std::size_t output = 0; output < job_.outputs.size() && computes_outputs(); ++output) {
      const StoreId id = job_.inputs.size() + output;
      const Store& store = scheduled.stores[id];
      if (job_.outputs[output].format.encoder == CodecChoice::device &&
          !is_encoded_on_device(scheduled, id)) {
        const char* reason = "needs chunks of whole tiles, and room for them in the budget";
        if (store.layout.packed_writers == 0) {
          reason =
              "writes only JPEG files and tiles, and deflate at level 1: in TIFF tiles with the "
              "predictor, or in Zarr chunks of one plane";
        } else if (!devices_encode(store.layout)) {
          reason = "encodes wrongly in a self-test";
        }
        warn(fmt::format("{}: the host encodes it, since the device {}", store.name, reason));
      }
    }
  }

  void warn_of_host_decoders(const ScheduledWork& scheduled) {
    for (StoreId id = 0; id < job_.inputs.size(); ++id) {
      const auto decodes_on_host = [&](const PlannedPass& planned) {
        return planned.schedule.stores.contains(id) && planned.schedule.find_decoded(id) == nullptr;
      };
      if (job_.inputs[id].reading.decoder == CodecChoice::device &&
          std::ranges::any_of(scheduled.passes, decodes_on_host)) {
        const char* reason = "needs more room in the budget";
        if (plan_.devices.size() > 1) {
          reason = "cannot share what it decodes with other devices";
        } else if (scheduled.stores[id].decoder == CodecChoice::host) {
          reason = "decodes wrongly in a self-test";
        }
        warn(fmt::format("{}: the host decodes it, since the device {}", scheduled.stores[id].name,
                         reason));
      }
    }
  }

  void choose_span(Measurement& measurement) {
    const PlanePosition first = bound_.position_of(plan_.planes.first);
    if (bound_.planes_spanned(first, measurement.counters().over, measurement.axes())) {
      measurement.over = measurement.counters().over;
    } else {
      warn(fmt::format("{}: the planes differ in more than their pixels, so each is measured alone",
                       measurement.pass.graph.back().label));
    }
  }

  void list_steps(ScheduledWork scheduled) {
    plan_.stores = std::move(scheduled.stores);
    std::ranges::for_each(plan_.measurements, [this](Measurement& each) { choose_span(each); });
    for (const PlannedPass& planned : scheduled.passes) {
      plan_.steps.emplace_back(planned);
      if (planned.pass.measures()) {
        const auto measurement =
            std::ranges::find(plan_.measurements, planned.pass.reduction,
                              [](const Measurement& each) { return each.pass.reduction; });
        plan_.steps.emplace_back(
            HostStep{measurement->pass.graph.back().label,
                     static_cast<std::size_t>(measurement - plan_.measurements.begin()),
                     measurement->counters().read, planned.pass.product});
      }
    }
  }

  BoundJob& bound_;
  const job::Job& job_;
  job::Resources resources_;
  const Scope& scope_;
  const Machine& machine_;
  Plan plan_;
};

}  // namespace

Store input_store(BoundJob& bound, const InputLayer& layer, std::int64_t plane) {
  const formats::Header& header = bound.open(layer, bound.position_of(plane))->header();
  const std::string path = bound.store_name(layer.input);
  return {.name = layer.is_mask ? "the mask of " + path : path,
          .layout = header.layout,
          .bands = header.info.bands,
          .type = header.info.type,
          .input = layer,
          .cache_bytes = layer.is_mask ? 0 : bound.remote_cache_bytes(layer.input)};
}

Plan make_plan(BoundJob& bound, const PlaneRange& planes, const Scope& scope,
               const Machine& machine) {
  return Planner(bound, planes, scope, machine).run();
}

}  // namespace millrace::plan
