#include "exec/plane_run.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"
#include "exec/dispatcher.hpp"
#include "exec/flow_graph.hpp"
#include "exec/function_calls.hpp"
#include "formats/raw_blocks.hpp"
#include "plan/bounds.hpp"

namespace millrace::exec {
namespace {

static_assert(std::variant_size_v<plan::Step> == 2,
              "run_steps(), remainder() and uses_store() must handle each kind of step");

/// A lack of device memory may pass, so a pass that cannot shrink is tried again this often.
constexpr int most_retries = 3;

Rect in_whole_blocks(const Grid& grid, const Rect& pixels) {
  const Rect span = grid.span(pixels);
  return intersection(Rect::of(grid.image),
                      {span.x * grid.block.width, span.y * grid.block.height,
                       span.width * grid.block.width, span.height * grid.block.height});
}

Counts total_over_devices(const std::vector<DevicePass>& devices, std::size_t kernel,
                          const graph::Counters& counters) {
  Counts total;
  for (const DevicePass& device : devices) {
    try {
      Counts more = device.stream->read_counters(kernel);
      if (total.empty()) {
        total = std::move(more);
      } else {
        counters.join(total, more);
      }
    } catch (const Error&) {
      device.state.failure = std::current_exception();
      throw;
    }
  }
  return total;
}

/// Returns the counts of a measuring pass. Any other routine counts only its own faults, which are
/// checked here.
Counts read_counters(const plan::PlannedPass& planned, const std::vector<DevicePass>& devices) {
  for (std::size_t index = 0; index < planned.schedule.launchings.size(); ++index) {
    if (planned.schedule.launchings[index].counter_bytes > 0) {
      const graph::Routine* routine = planned.program.kernels[index].routine(planned.pass.graph);
      Counts counts = total_over_devices(devices, index, routine->counters);
      if (planned.pass.measures() && routine == planned.pass.graph.back().routine()) {
        return counts;
      }
      routine->counters.read(counts);
    }
  }
  return {};
}

}  // namespace

void SharedByPlanes::report(plan::NodeId node, Report::Finding finding, PlanePosition position,
                            bool has_t, bool has_z) {
  finding.series = static_cast<std::int64_t>(position.series);
  finding.t = has_t ? std::optional(position.t) : std::nullopt;
  finding.z = has_z ? std::optional(position.z) : std::nullopt;
  const PlanePosition place{position.series, finding.t.value_or(0), finding.z.value_or(0)};
  if (reported.emplace(node, finding.name, place).second) {
    context.item().findings.push_back(std::move(finding));
  }
}

PlaneRun::PlaneRun(SharedByPlanes& shared, const plan::Plan& plan, PlanePosition position,
                   const std::vector<const plan::Step*>& steps, StackCounts stack_counts)
    : shared_(shared),
      bound_(shared.bound),
      context_(shared.context),
      plan_(plan),
      position_(position),
      steps_(steps.begin(), steps.end()),
      planned_stores_(plan.stores),
      stack_counts_(std::move(stack_counts)) {
  for (const plan::Store& store : planned_stores_) {
    OpenStore& open = stores_.emplace_back(store);
    if (store.input && uses_store(stores_.size() - 1)) {
      open.source = bound_.open(*store.input, position);
      ensure(open.source->header().layout == store.layout, "a plane has the blocks of its Plan");
    }
  }
}

bool PlaneRun::uses_store(plan::StoreId id) const {
  return std::ranges::any_of(steps_, [id](const plan::Step* step) {
    const auto* planned = std::get_if<plan::PlannedPass>(step);
    return planned != nullptr && planned->schedule.stores.contains(id);
  });
}

bool PlaneRun::works_towards(plan::Product product) const {
  return !steps_.empty() && plan::product_of(*steps_.front()) == product;
}

std::map<plan::StoreId, const graph::PlaneWindow*> PlaneRun::plane_windows() const {
  std::map<plan::StoreId, const graph::PlaneWindow*> windows;
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    if (std::holds_alternative<plan::HostStep>(*steps_[step])) {
      continue;
    }
    for (const graph::Node& node : pass_at(step).pass.graph) {
      if (const graph::PlaneWindow* window = node.plane_window()) {
        windows[std::get<graph::Read>(node.operation).store] = window;
      }
    }
  }
  return windows;
}

void PlaneRun::end_with_counts(const plan::Step& host_step) {
  steps_.push_back(&host_step);
  joined_ = std::get<plan::HostStep>(host_step).measurement;
}

void PlaneRun::run_steps(std::int64_t later_px) {
  later_px_ = later_px;
  bound_.close_plane();
  for (const plan::Measurement& measurement : plan_.measurements) {
    measurement.counters().forget();
  }
  while (!steps_.empty()) {
    try {
      const std::size_t count = overlapping_passes();
      if (const auto* host_step = std::get_if<plan::HostStep>(steps_.front())) {
        run_host_step(*host_step);
      } else {
        const auto& planned = pass_at(0);
        std::vector<ReadyPass> passes = begin_passes(count);
        if (planned.pass.measures()) {
          run_measuring_pass(planned);
        } else if (!passes.empty()) {
          run_passes(std::move(passes));
        }
      }
      for (std::size_t ended = 0; ended < count; ++ended) {
        end_step();
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::device || !recover(error)) {
        throw;
      }
    }
  }
}

std::size_t PlaneRun::overlapping_passes() const {
  std::vector<plan::PlannedPass> passes;
  for (const plan::Step* step : steps_) {
    const auto* planned = std::get_if<plan::PlannedPass>(step);
    if (planned == nullptr || planned->pass.measures() || shared_.has_recovered ||
        plan_.devices.size() > 1 || (shared_.device && !plan_.keeps_streams)) {
      break;
    }
    const bool feeds_function = planned->pass.feeds_function(planned_stores_);
    if (!feeds_function && passes.empty()) {
      break;
    }
    passes.push_back(*planned);
    if (!plan::fit_together(passes, plan_.budgets.limits)) {
      passes.pop_back();
      break;
    }
    if (!feeds_function) {
      break;
    }
  }
  return std::max<std::size_t>(passes.size(), 1);
}

bool PlaneRun::is_one_plain_chunk(const std::vector<ReadyPass>& passes) const {
  const plan::Schedule& schedule = passes.front().planned.schedule;
  return passes.size() == 1 && schedule.walk.chunk_count(passes.front().region) == 1 &&
         std::ranges::none_of(schedule.stores, [&](const auto& entry) {
           return planned_stores_[entry.first].layout.is_compressed;
         });
}

int PlaneRun::threads_for(const std::vector<ReadyPass>& passes) const {
  int most_workers = 1;
  int waiting = 0;
  for (const ReadyPass& ready : passes) {
    for (const auto& [id, allocation] : ready.planned.schedule.stores) {
      most_workers = std::max(most_workers, allocation.workers);
      waiting += planned_stores_[id].call ? allocation.workers : 0;
    }
    for (const plan::DecodedRead& read : ready.planned.schedule.decoded) {
      waiting += read.batches;
    }
  }
  // Waking a thread that finds no work takes longer than such a chunk does. A thread that waits for
  // a caller's function, or for a batch on the device, leaves its core to another.
  return (is_one_plain_chunk(passes) ? most_workers : plan_.budgets.limits.threads) + waiting;
}

Counts PlaneRun::run_pass(const plan::PlannedPass& planned, const Rect& region) {
  std::vector<ReadyPass> passes;
  passes.push_back({planned, region});
  return run_passes(std::move(passes));
}

Counts PlaneRun::run_passes(std::vector<ReadyPass> passes) {
  const plan::Budgets& budgets = plan_.budgets;
  std::int64_t host_bytes = 0;
  std::int64_t reductions_bytes = 0;
  for (const ReadyPass& ready : passes) {
    host_bytes += ready.planned.schedule.host_bytes;
    reductions_bytes += ready.planned.schedule.reductions_bytes;
  }
  fail_if_cancelled(context_.observer.stop);
  if (shared_.prefetch && host_bytes + shared_.prefetch_bytes > budgets.host_bytes_with_prefetch) {
    std::ranges::for_each(stores_, [](OpenStore& open) { open.prefetched = {}; });
    shared_.prefetch.reset();
  }

  acquire_devices(passes);
  const memory::Grant grant(context_.governor, {.host = host_bytes}, budgets.capacity,
                            context_.ledger, context_.observer.stop, budgets.may_use_reserve);
  const memory::Lease statistics =
      reductions_bytes == 0 ? memory::Lease()
                            : grant.lease(memory::Pool::host, reductions_bytes, "statistics");
  if (shared_.prefetch) {
    if (shared_.prefetch->is_running()) {
      passes.front().devices.front().stream_is_open.wait();
    }
    shared_.prefetch->hand_over(stores_, context_.stats);
  }

  if (is_one_plain_chunk(passes)) {
    // Nothing could overlap with opening the stream, so that needs no thread of its own.
    passes.front().devices.front().stream_is_open.wait();
  }

  {
    std::list<Dispatcher> dispatchers;
    std::vector<Dispatcher*> addresses;
    addresses.reserve(passes.size());
    for (ReadyPass& ready : passes) {
      addresses.push_back(&dispatchers.emplace_back(ready.planned, ready.region, stores_,
                                                    ready.devices, grant, context_));
    }
    run_flow_graph(addresses, threads_for(passes), context_);
    std::ranges::for_each(dispatchers, &Dispatcher::finish);
  }
  Counts counts;
  for (ReadyPass& ready : passes) {
    counts = read_counters(ready.planned, ready.devices);
    if (shared_.device) {
      shared_.device->keep_stream(ready.planned, std::move(ready.devices));
    }
  }
  const trace::Scope scope(context_.recorder, {trace::Lane::finish, "free buffers"});
  passes.clear();
  return counts;
}

void PlaneRun::run_measuring_pass(const plan::PlannedPass& planned) {
  const std::size_t measurement = std::get<plan::HostStep>(*steps_.at(1)).measurement;
  if (stack_counts_.contains(measurement)) {
    measured_ = stack_counts_[measurement];
    return;
  }
  if (section_counts_ != nullptr) {
    for (const auto& [index, section] : section_counts_->pending(measurement)) {
      section_counts_->add(measurement, index, run_pass(planned, section));
    }
    measured_ = section_counts_->total(measurement, plan_.measurements[measurement].counters());
    return;
  }
  const auto measure = [&] { return run_pass(planned, Rect::of(planned.pass.size())); };
  measured_ = context_.reductions == nullptr || joined_ == measurement
                  ? measure()
                  : context_.reductions->find_or_measure(bound_, plan_, {&position_, 1},
                                                         measurement, measure);
}

void PlaneRun::run_host_step(const plan::HostStep& step) {
  if (joined_ == step.measurement) {
    return;
  }
  // Where other runs have yet to count their sections, there is nothing to conclude from.
  if (const std::optional<Counts> counts = std::exchange(measured_, std::nullopt)) {
    step.run(*counts);
    const plan::Measurement& measurement = plan_.measurements[step.measurement];
    const graph::StackAxes& axes = measurement.axes();
    const bool spans_z =
        axes.has_plain_pages ? measurement.over.across_pages : measurement.over.along_z;
    for (const graph::Finding& finding : measurement.counters().findings) {
      shared_.report(measurement.pass.reduction, {step.label, finding.name, finding.values()},
                     position_, axes.size_along('T') > 1 && !measurement.over.along_t,
                     axes.size_along('Z') > 1 && !spans_z);
    }
  }
}

std::vector<PlaneRun::ReadyPass> PlaneRun::begin_passes(std::size_t count) {
  const Remainder left = remainder();
  Progress& progress = context_.stats.progress;
  done_before_pass_px_ = progress.done_pixels;
  progress.total_pixels = progress.done_pixels + left.pixels + later_px_;

  std::vector<ReadyPass> passes;
  for (std::size_t step = 0; step < count; ++step) {
    const auto& planned = pass_at(step);
    for (const plan::Write& write : planned.pass.writes) {
      if (!stores_[write.store].is_writable()) {
        open_spool(write.store, left);
      }
    }
    // The report gives the chunk of the last pass that does not merely make levels or masks.
    const auto output =
        planned.pass.measures() ? std::nullopt : stores_[planned.pass.writes[0].store].store.output;
    if (!output || output->layer == Layer{}) {
      const Size chunk = planned.schedule.walk.chunks.block;
      context_.item().chunk = {chunk.width, chunk.height};
    }
    if (!left.regions[step].empty()) {
      passes.push_back({planned, left.regions[step]});
    }
  }
  return passes;
}

void PlaneRun::open_spool(plan::StoreId id, const Remainder& left) {
  OpenStore& open = stores_[id];
  open.skip_outside(left.wanted.at(id));
  if (open.store.call) {
    open_function(open, stores_[id + 1], bound_.spool_folder());
    return;
  }
  formats::Spool spool = formats::create_spool(
      bound_.spool_folder(), {open.grid().image, open.store.bands, open.store.type},
      open.grid().block);
  open.source = std::move(spool.source);
  open.sink = std::move(spool.sink);
}

void PlaneRun::end_step() {
  steps_.pop_front();
  retries_ = 0;
  for (plan::StoreId id = 0; id < stores_.size(); ++id) {
    const plan::Store& store = stores_[id].store;
    if ((store.is_spool || store.call) && !uses_store(id)) {
      stores_[id].source.reset();
      stores_[id].sink.reset();
    }
  }
}

void PlaneRun::acquire_devices(std::vector<ReadyPass>& passes) {
  std::map<int, std::int64_t> bytes_by_device;
  for (ReadyPass& ready : passes) {
    if (shared_.device) {
      ready.devices = shared_.device->take_stream(ready.planned);
    }
    if (!ready.devices.empty()) {
      continue;
    }
    // Where other runs share the devices, they keep the rest busy.
    const std::int64_t most = bound_.job().resources.shares_device
                                  ? 1
                                  : ready.planned.schedule.walk.chunk_count(ready.region);
    ready.devices =
        context_.devices.assign(plan_, ready.planned, planned_stores_, most, context_.governor);
    for (const DevicePass& device : ready.devices) {
      bytes_by_device[device.state.report.index] += device.planned.schedule.device_bytes;
    }
  }

  // A run that took a second grant on one device could deadlock with another run.
  std::map<int, std::shared_ptr<memory::Grant>> grants;
  for (std::size_t nth = 0; nth < passes.size(); ++nth) {
    std::vector<DevicePass>& devices = passes[nth].devices;
    // The streams of several devices compile side by side.
    const std::launch launch = devices.size() > 1 ? std::launch::async : std::launch::deferred;
    for (DevicePass& device : devices) {
      const int index = device.state.report.index;
      if (device.stream) {
        continue;
      }
      if (shared_.device) {
        grants[index] = shared_.device->grant();
      } else if (!grants.contains(index)) {
        grants[index] = std::make_shared<memory::Grant>(
            context_.governor, memory::Bytes{.device = bytes_by_device[index]}, device.capacity,
            context_.ledger, context_.observer.stop, plan_.budgets.may_use_reserve, index);
      }
      device.grant = grants[index];
      device::Timeline& timeline = context_.stats.timelines[{index, nth}];
      device.stream_is_open = std::async(launch, [this, &device, &timeline] {
        device.stream = std::make_unique<device::DeviceStream>(
            device.state.device.get(), device.planned, device.limits, *device.grant,
            shared_.device ? shared_.device->rings() : device::RingBuffers(), timeline,
            context_.observer.stop, context_.recorder);
      });
    }
  }
}

PlaneRun::Remainder PlaneRun::remainder() const {
  Remainder left;
  std::size_t measurement = 0;
  for (const plan::Step* step : std::views::reverse(steps_)) {
    Rect& region = left.regions.emplace_front();
    if (const auto* host_step = std::get_if<plan::HostStep>(step)) {
      measurement = host_step->measurement;
      continue;
    }
    const plan::Pass& pass = std::get<plan::PlannedPass>(*step).pass;
    if (pass.feeds_function(planned_stores_)) {
      const plan::StoreId tiles = pass.writes.front().store;
      left.wanted[tiles] =
          tiles_for(left.wanted[tiles + 1], planned_stores_[tiles], planned_stores_[tiles + 1]);
    }
    region = pass.measures() ? add_uncounted(pass, measurement, left) : add_unwritten(pass, left);
    if (!region.empty()) {
      for (const auto& [id, pixels] : plan::infer_bounds(pass, region).stores) {
        left.wanted[id] = pass.writes_to(id) ? left.wanted[id] : bounding(left.wanted[id], pixels);
      }
    }
  }
  return left;
}

Rect PlaneRun::add_uncounted(const plan::Pass& pass, std::size_t measurement,
                             Remainder& left) const {
  const std::map<int, Rect> whole{{0, Rect::of(pass.size())}};
  Rect region;
  if (stack_counts_.contains(measurement)) {
    return region;
  }
  for (const auto& [index, section] :
       section_counts_ ? section_counts_->pending(measurement) : whole) {
    region = bounding(region, section);
    left.pixels += section.area();
  }
  return region;
}

Rect PlaneRun::add_unwritten(const plan::Pass& pass, Remainder& left) const {
  Rect region;
  for (const plan::Write& write : pass.writes) {
    // A spool that has no sink yet needs only what later passes read of it.
    const OpenStore& open = stores_[write.store];
    const Rect rest = open.is_writable() ? open.unwritten()
                                         : in_whole_blocks(open.grid(), left.wanted[write.store]);
    left.pixels += open.is_writable() ? open.grid().image.area() - open.done_px : rest.area();
    const int up = write.halvings;
    region = bounding(region, {rest.x << up, rest.y << up, rest.width << up, rest.height << up});
  }
  return in_whole_blocks({pass.size(), pass.whole_blocks(planned_stores_)}, region);
}

bool PlaneRun::recover(const Error& error) {
  const plan::PlannedPass& planned = pass_at(0);
  const bool loses_check = !planned.pass.measures() &&
                           plan::has_checked_kernel(planned.pass.graph) &&
                           context_.stats.progress.done_pixels > done_before_pass_px_;

  shared_.has_recovered = true;
  if (shared_.device) {
    shared_.device->close_streams();
  }
  const std::vector<std::string> dropped = context_.devices.drop_failed();
  if (dropped.empty()) {
    if (dynamic_cast<const device::OutOfDeviceMemory*>(&error) == nullptr) {
      return false;
    }
    const std::int64_t asked_bytes = planned.schedule.device_bytes;
    if (!reschedule_with_less_memory() && ++retries_ > most_retries) {
      fail(
          ErrorKind::device,
          "{}, though the job asked for only {}; free some of its memory, or choose another device",
          error.what(), format_bytes(asked_bytes));
    }
    ++context_.report.memory.replans;
  }
  for (const std::string& warning : dropped) {
    context_.warn(warning);
  }
  if (loses_check) {
    context_.warn("a kernel's check has missed the chunks from before the device's failure");
  }
  return true;
}

bool PlaneRun::reschedule_with_less_memory() {
  std::optional<plan::ScheduledWork> smaller =
      plan::with_less_device_memory(pass_at(0), planned_stores_, plan_.budgets.limits);
  if (!smaller) {
    return false;
  }
  steps_.pop_front();
  for (plan::PlannedPass& planned : std::views::reverse(smaller->passes)) {
    steps_.push_front(&rescheduled_steps_.emplace_back(std::move(planned)));
  }
  planned_stores_ = std::move(smaller->stores);
  while (stores_.size() < planned_stores_.size()) {
    stores_.emplace_back(planned_stores_[stores_.size()]);
  }
  return true;
}

}  // namespace millrace::exec
