#include "exec/executor.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"
#include "device/discovery.hpp"
#include "exec/dispatcher.hpp"
#include "exec/flow_graph.hpp"
#include "formats/raw_blocks.hpp"
#include "plan/bounds.hpp"
#include "plan/planner.hpp"

namespace millrace::exec {
namespace {

static_assert(std::variant_size_v<plan::Step> == 2,
              "run(), remainder() and end_step() must handle each kind of step");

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

void Executor::prefetch() {
  prefetch_bytes_ =
      plan::prefetch_bytes(bound_.job().resources, bound_.caps(), context_.prefetch_share);
  if (prefetch_bytes_ > 0) {
    if (std::optional<plan::ScheduledWork> work = plan::plan_prefetch(bound_, prefetch_bytes_)) {
      prefetch_.emplace(std::move(*work), bound_.open_inputs(0), context_);
    }
  }
}

void Executor::run(const plan::Plan& plan, Destination& destination) {
  plan_ = &plan;
  start_devices();
  for (std::int64_t position = 0; position < plan.planes.count; ++position) {
    begin_plane(plan.planes.first + position, destination);
    while (!steps_.empty()) {
      try {
        if (const auto* host_step = std::get_if<plan::HostStep>(&steps_.front())) {
          run_host_step(*host_step);
        } else {
          const auto& planned = std::get<plan::PlannedPass>(steps_.front());
          const Rect region = begin_pass(planned);
          if (planned.pass.measures()) {
            run_measuring_pass(planned);
          } else if (!region.empty()) {
            run_pass(planned, region);
          }
        }
        end_step();
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::device || !recover(error)) {
          throw;
        }
      }
    }
    end_plane(destination);
  }
}

Counts Executor::run_pass(const plan::PlannedPass& planned, const Rect& region) {
  const plan::Budgets& budgets = plan_->budgets;
  const plan::Schedule& schedule = planned.schedule;
  fail_if_cancelled(context_.observer.stop);
  if (prefetch_ && schedule.host_bytes + prefetch_bytes_ > budgets.host_bytes_with_prefetch) {
    std::ranges::for_each(stores_, [](OpenStore& open) { open.prefetched = {}; });
    prefetch_.reset();
  }

  std::vector<DevicePass> devices = acquire_devices(planned, region);
  const memory::Grant grant(context_.governor, {.host = schedule.host_bytes}, budgets.capacity,
                            context_.ledger, context_.observer.stop, budgets.may_use_reserve);
  const memory::Lease statistics =
      schedule.reductions_bytes == 0
          ? memory::Lease()
          : grant.lease(memory::Pool::host, schedule.reductions_bytes, "statistics");
  if (prefetch_) {
    if (prefetch_->is_running()) {
      devices.front().stream_is_open.wait();
    }
    prefetch_->hand_over(stores_, context_.stats);
  }

  {
    Dispatcher dispatcher(planned, region, stores_, devices, grant, context_);
    run_flow_graph(dispatcher, budgets.limits.threads, context_);
    dispatcher.finish();
  }
  Counts counts = read_counters(planned, devices);
  const trace::Scope scope(context_.recorder, {trace::Lane::finish, "free buffers"});
  devices.clear();
  return counts;
}

void Executor::run_measuring_pass(const plan::PlannedPass& planned) {
  const std::size_t measurement = std::get<plan::HostStep>(steps_.at(1)).measurement;
  if (section_counts_ != nullptr) {
    for (const auto& [index, section] : section_counts_->pending(measurement)) {
      section_counts_->add(measurement, index, run_pass(planned, section));
    }
    measured_ = section_counts_->total(measurement, plan_->measurements[measurement].counters());
    return;
  }
  const auto measure = [&] { return run_pass(planned, Rect::of(planned.pass.size())); };
  measured_ = context_.reductions == nullptr ? measure()
                                             : context_.reductions->find_or_measure(
                                                   bound_, *plan_, plane_, measurement, measure);
}

void Executor::run_host_step(const plan::HostStep& step) {
  // Where other runs have yet to count their sections, there is nothing to conclude from.
  if (const std::optional<Counts> counts = std::exchange(measured_, std::nullopt)) {
    step.run(*counts);
  }
}

void Executor::start_devices() {
  Report& report = context_.report;
  report.memory.host_budget_bytes = plan_->budgets.host_bytes_with_prefetch;
  if (!plan_->devices.empty()) {
    if (prefetch_ && plan_->devices.front().type == "cpu") {
      prefetch_->stop();  // A CPU device opens at once, and needs the cores.
    }
    if (context_.devices.reports().empty() && context_.observer.on_device) {
      context_.observer.on_device(device::names_of(plan_->devices));
    }
    report.memory.device_budget_bytes =
        plan_->budgets.limits.device_bytes * std::ssize(plan_->devices);
    context_.item().tuned |= plan_->is_tuned;
  }
  for (const std::string& warning : plan_->warnings) {
    context_.warn(warning);
  }
  context_.devices.open(plan_->devices, context_.recorder);
}

void Executor::begin_plane(std::int64_t plane, Destination& destination) {
  plane_ = plane;
  for (const plan::Measurement& measurement : plan_->measurements) {
    measurement.counters().forget();
  }
  steps_.assign(plan_->steps.begin(), plan_->steps.end());
  planned_stores_ = plan_->stores;
  for (const plan::Store& store : planned_stores_) {
    OpenStore& open = stores_.emplace_back(store);
    if (store.input) {
      open.source = bound_.open(*store.input, plane);
      ensure(open.source->header().layout == store.layout, "a plane has the blocks of its Plan");
    }
  }
  destination.begin_plane(*plan_, plane, stores_);
  bound_.close_plane();
  section_counts_ = destination.section_counts();
  // Progress takes the later planes to be as much work as this one.
  later_planes_px_ = (bound_.planes().count - plane - 1) * remainder().pixels;
}

void Executor::end_plane(Destination& destination) {
  stores_.clear();
  prefetch_.reset();
  destination.end_plane(plane_);
}

Rect Executor::begin_pass(const plan::PlannedPass& planned) {
  const Remainder left = remainder();
  for (const plan::Write& write : planned.pass.writes) {
    if (OpenStore& open = stores_[write.store]; !open.sink) {
      const plan::Store& store = open.store;
      formats::Spool spool = formats::create_spool(
          bound_.spool_folder(), {open.grid().image, store.bands, store.type}, open.grid().block);
      open.source = std::move(spool.source);
      open.sink = std::move(spool.sink);
      open.skip_outside(left.wanted.at(write.store));
    }
  }

  Progress& progress = context_.stats.progress;
  done_before_pass_px_ = progress.done_pixels;
  progress.total_pixels = progress.done_pixels + left.pixels + later_planes_px_;

  // The report gives the chunk of the last pass that does not merely make levels or masks.
  const auto output =
      planned.pass.measures() ? std::nullopt : stores_[planned.pass.writes[0].store].store.output;
  if (!output || output->layer == Layer{}) {
    const Size chunk = planned.schedule.walk.chunks.block;
    context_.item().chunk = {chunk.width, chunk.height};
  }
  return left.region;
}

void Executor::end_step() {
  steps_.pop_front();
  retries_ = 0;
  for (plan::StoreId id = 0; id < stores_.size(); ++id) {
    const auto uses_store = [id](const plan::Step& step) {
      const auto* planned = std::get_if<plan::PlannedPass>(&step);
      return planned != nullptr && planned->schedule.stores.contains(id);
    };
    if (stores_[id].store.is_spool && std::ranges::none_of(steps_, uses_store)) {
      stores_[id].source.reset();
      stores_[id].sink.reset();
    }
  }
}

std::vector<DevicePass> Executor::acquire_devices(const plan::PlannedPass& planned,
                                                  const Rect& region) {
  // Where other runs share the devices, they keep the rest busy.
  const std::int64_t most =
      bound_.job().resources.shares_device ? 1 : planned.schedule.walk.chunk_count(region);
  std::vector<DevicePass> devices =
      context_.devices.assign(*plan_, planned, planned_stores_, most, context_.governor);
  // The streams of several devices compile side by side.
  const std::launch launch = devices.size() > 1 ? std::launch::async : std::launch::deferred;
  for (DevicePass& device : devices) {
    const int index = device.state.report.index;
    device.grant = std::make_unique<memory::Grant>(
        context_.governor, memory::Bytes{.device = device.planned.schedule.device_bytes},
        device.capacity, context_.ledger, context_.observer.stop, plan_->budgets.may_use_reserve,
        index);
    device::Timeline& timeline = context_.stats.timelines[index];
    device.stream_is_open = std::async(launch, [this, &device, &timeline] {
      device.stream = std::make_unique<device::DeviceStream>(
          device.state.device.get(), device.planned, device.limits, *device.grant, timeline,
          context_.observer.stop, context_.recorder);
    });
  }
  return devices;
}

/// Infers bounds backwards, from the outputs' unwritten blocks through each pass that is left.
Executor::Remainder Executor::remainder() const {
  Remainder left;
  std::size_t measurement = 0;
  for (const plan::Step& step : std::views::reverse(steps_)) {
    if (const auto* host_step = std::get_if<plan::HostStep>(&step)) {
      measurement = host_step->measurement;
      continue;
    }
    const plan::Pass& pass = std::get<plan::PlannedPass>(step).pass;
    left.region = {};
    if (pass.measures()) {
      add_uncounted(pass, measurement, left);
    } else {
      add_unwritten(pass, left);
    }
    if (!left.region.empty()) {
      for (const auto& [id, pixels] : plan::infer_bounds(pass, left.region).stores) {
        left.wanted[id] = pass.writes_to(id) ? left.wanted[id] : bounding(left.wanted[id], pixels);
      }
    }
  }
  return left;
}

void Executor::add_uncounted(const plan::Pass& pass, std::size_t measurement,
                             Remainder& left) const {
  const std::map<int, Rect> whole{{0, Rect::of(pass.size())}};
  for (const auto& [index, section] :
       section_counts_ ? section_counts_->pending(measurement) : whole) {
    left.region = bounding(left.region, section);
    left.pixels += section.area();
  }
}

void Executor::add_unwritten(const plan::Pass& pass, Remainder& left) const {
  for (const plan::Write& write : pass.writes) {
    // A spool that has no sink yet needs only what later passes read of it.
    const OpenStore& open = stores_[write.store];
    const Rect rest =
        open.sink ? open.unwritten() : in_whole_blocks(open.grid(), left.wanted[write.store]);
    left.pixels += open.sink ? open.grid().image.area() - open.done_px : rest.area();
    const int up = write.halvings;
    left.region =
        bounding(left.region, {rest.x << up, rest.y << up, rest.width << up, rest.height << up});
  }
  left.region = in_whole_blocks({pass.size(), pass.whole_blocks(planned_stores_)}, left.region);
}

bool Executor::recover(const Error& error) {
  const plan::PlannedPass& planned = std::get<plan::PlannedPass>(steps_.front());
  const bool loses_check = !planned.pass.measures() &&
                           plan::has_checked_kernel(planned.pass.graph) &&
                           context_.stats.progress.done_pixels > done_before_pass_px_;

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

bool Executor::reschedule_with_less_memory() {
  std::optional<plan::ScheduledWork> smaller = plan::with_less_device_memory(
      std::get<plan::PlannedPass>(steps_.front()), planned_stores_, plan_->budgets.limits);
  if (!smaller) {
    return false;
  }
  steps_.pop_front();
  steps_.insert(steps_.begin(), smaller->passes.begin(), smaller->passes.end());
  planned_stores_ = std::move(smaller->stores);
  while (stores_.size() < planned_stores_.size()) {
    stores_.emplace_back(planned_stores_[stores_.size()]);
  }
  return true;
}

}  // namespace millrace::exec
