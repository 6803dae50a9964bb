#include "exec/executor.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"
#include "device/discovery.hpp"
#include "plan/prefetching.hpp"

namespace millrace::exec {
namespace {

/// No budget counts the joined counts of stacks, so few are kept.
constexpr std::int64_t most_counted_bytes = 16 * mib;

}  // namespace

void Executor::prefetch() {
  shared_.prefetch_bytes =
      plan::prefetch_bytes(bound_.job().resources, bound_.caps(), context_.prefetch_share);
  if (shared_.prefetch_bytes == 0) {
    return;
  }
  plan::Prefetching planned = plan::plan_prefetch(bound_, shared_.prefetch_bytes);
  if (!planned.reading_ahead.empty()) {
    reading_ahead_ = start_reading_ahead(std::move(planned.reading_ahead), bound_.open_stores(0),
                                         shared_.prefetch_bytes);
  }
  if (planned.decoding) {
    shared_.prefetch.emplace(std::move(*planned.decoding), bound_.open_stores(0), context_);
  }
}

bool Executor::run(const plan::Plan& plan) {
  plan_ = &plan;
  counted_stacks_.clear();
  read_planes_.clear();
  shared_.reported.clear();
  start_devices();
  if (!hold_device()) {
    return false;
  }
  try {
    open_rings();
    run_planes();
  } catch (...) {
    close_rings();
    throw;
  }
  close_rings();
  return true;
}

void Executor::open_rings() {
  const plan::Plan& plan = *plan_;
  for (std::size_t index = 0; index < plan.rings.size(); ++index) {
    if (const plan::Ring& ring = plan.rings[index]; ring.is_volume()) {
      volumes_.try_emplace(index, ring, bound_.most_planes(plan.planes),
                           context_.workspace(plan.budgets, bound_.spool_folder()));
    } else {
      rings_.try_emplace(index, ring, bound_.spool_folder());
    }
  }
}

void Executor::close_rings() {
  rings_.clear();
  volumes_.clear();
  shared_.device.reset();
}

void Executor::run_planes() {
  if (plan_->scope.passes == plan::Scope::Passes::measuring) {
    measure_before_rings();
  }
  for (std::int64_t index = 0; index < plan_->planes.count; ++index) {
    run_output_plane(plan_->planes.first + index);
  }
}

void Executor::start_devices() {
  Report& report = context_.report;
  report.memory.host_budget_bytes = plan_->budgets.host_bytes_with_prefetch;
  context_.item().decoders.resize(bound_.job().inputs.size());
  context_.item().encoders.resize(bound_.job().outputs.size());
  if (!plan_->devices.empty()) {
    if (shared_.prefetch && plan_->devices.front().type == "cpu") {
      shared_.prefetch->stop();  // A CPU device opens at once, and needs the cores.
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

bool Executor::hold_device() {
  try {
    if (plan_->held_device_bytes > 0) {
      shared_.device.emplace(*plan_, context_);
    }
    return true;
  } catch (const device::OutOfDeviceMemory&) {
    ++context_.report.memory.replans;
    return false;
  }
}

Executor::Steps Executor::steps_of(plan::Product product) const {
  Steps steps;
  for (const plan::Step& step : plan_->steps) {
    if (plan::product_of(step) == product) {
      steps.push_back(&step);
    }
  }
  return steps;
}

void Executor::run_output_plane(std::int64_t plane) {
  Steps steps;
  for (const plan::Step& step : plan_->steps) {
    if (const plan::Product product = plan::product_of(step);
        !product.is_ring && (plan_->formats.empty() || bound_.file_plane(product.index, plane))) {
      steps.push_back(&step);
    }
  }
  {
    PlaneRun run = begin_plane(bound_.position_of(plane), steps);
    destination_.begin_plane(*plan_, plane, run.stores());
    // Progress takes the later planes to be as much work as this one.
    complete_plane(run, (bound_.planes().count - plane - 1) * run.remainder().pixels);
  }
  shared_.prefetch.reset();
  reading_ahead_ = {};
  destination_.end_plane(plane);
}

void Executor::measure_before_rings() {
  const std::size_t series = bound_.position_of(plan_->planes.first).series;
  for (std::size_t ring = 0; ring < plan_->rings.size(); ++ring) {
    Steps steps = steps_of({true, ring});
    while (!steps.empty() && !std::holds_alternative<plan::HostStep>(*steps.back())) {
      steps.pop_back();
    }
    const PlaneSeries& planes = plan_->rings[ring].planes;
    for (std::int64_t plane = 0; plane < planes.count && !steps.empty(); ++plane) {
      if (const PlanePosition position = planes.position_of(plane, series);
          bound_.covers(plan_->planes, position)) {
        PlaneRun run = begin_plane(position, steps);
        complete_plane(run, 0);
      }
    }
    if (volumes_.contains(ring) && plan_->rings[ring].slots > 0) {
      summarise_share(ring, series);
    }
  }
}

PlaneRun Executor::begin_plane(PlanePosition position, const Steps& steps) {
  StackCounts counts = count_stacks(position, steps);
  if (position != bound_.position_of(0)) {
    shared_.prefetch.reset();
  }
  PlaneRun run(shared_, *plan_, position, steps, std::move(counts));
  run.use_sections(destination_.section_counts(*plan_, bound_.number_of(position)));
  const std::size_t plane = bound_.number_of(position);
  for (plan::StoreId id = 0; id < run.stores().size(); ++id) {
    if (OpenStore& open = run.stores()[id]; open.source) {
      std::vector<bool>& was_read = read_planes_[id];
      was_read.resize(std::max(was_read.size(), plane + 1));
      open.was_decoded.assign(open.was_decoded.size(), was_read[plane]);
      was_read[plane] = true;
    }
  }
  return run;
}

void Executor::complete_plane(PlaneRun& run, std::int64_t later_px) {
  const PlanePosition position = run.position();
  const std::map<plan::StoreId, const graph::PlaneWindow*> windows = run.plane_windows();
  if (!windows.empty()) {
    std::map<plan::StoreId, Rect> wanted = run.remainder().wanted;
    // Filling a ring may change earlier rings, so the last is filled first.
    for (const auto& [id, window] : std::views::reverse(windows)) {
      if (wanted[id].empty()) {
        continue;
      }
      const std::size_t ring = plan_->stores[id].ring.value();
      if (volumes_.contains(ring)) {
        supply_volume(run, id, later_px);
        continue;
      }
      const char axis = window->ring->axis;
      // A result with a single position along the axis is broadcast.
      const PlanePosition own =
          position.with(axis, std::min(position.along(axis), window->axes.size_along(axis) - 1));
      const graph::Taps taps = window->taps(own.along(axis));
      if (!run.works_towards({true, ring})) {
        for (const std::int64_t plane : rings_.at(ring).planes_of(taps, own)) {
          fill_ring(ring, position.series, plane, wanted[id], later_px);
        }
      }
      rings_.at(ring).open_for_reading(taps, own, run.stores()[id]);
    }
    run.use_sections(destination_.section_counts(*plan_, bound_.number_of(position)));
  }
  for (const OpenRing& ring : std::views::values(rings_)) {
    later_px += ring.remaining_px();
  }
  for (const OpenVolume& volume : std::views::values(volumes_)) {
    later_px += volume.remaining_px();
  }
  run.run_steps(later_px);
}

void Executor::fill_ring(std::size_t ring, std::size_t series, std::int64_t plane,
                         const Rect& region, std::int64_t later_px) {
  const plan::Ring& planned = plan_->rings[ring];
  const OpenRing::Missing missing = rings_.at(ring).missing_for(plane, region);
  for (std::int64_t next = missing.first; next < missing.end; ++next) {
    PlaneRun run = begin_plane(planned.planes.position_of(next, series), steps_of({true, ring}));
    rings_.at(ring).begin_writing(next, missing.region, run.stores()[planned.store_id]);
    complete_plane(run, later_px);
    rings_.at(ring).end_writing(next, missing.region);
  }
}

void Executor::supply_volume(PlaneRun& run, plan::StoreId store, std::int64_t later_px) {
  const std::size_t ring = plan_->stores[store].ring.value();
  const plan::Ring& planned = plan_->rings[ring];
  OpenVolume& volume = volumes_.at(ring);
  const std::int64_t plane = planned.planes.index_of(run.position());
  if (!volume.has_result(plane)) {
    const PlanePosition position =
        planned.planes.position_of(volume.first_plane_of(plane), run.position().series);
    const auto conclude = [&] {
      summarise_volume(ring, position.series, plane, later_px + run.remainder().pixels);
      shared_.prefetch.reset();
      const trace::Scope scope(context_.recorder, {trace::Lane::start, trace::join_activity});
      return volume.conclude();
    };
    const objects::SharedResult result =
        context_.reductions == nullptr
            ? conclude()
            : context_.reductions->find_or_conclude(*plan_, ring, position, conclude);
    volume.keep_result(plane, result);
    if (const std::optional<std::int64_t> count = result->object_count()) {
      shared_.report(planned.ring.source, {planned.label, "objects", {static_cast<double>(*count)}},
                     position, planned.planes.axis('T').size > 1,
                     planned.planes.axis('Z').size > planned.ring.span);
    }
  }
  volume.open_for_reading(plane, run.stores()[store]);
}

void Executor::summarise_volume(std::size_t ring, std::size_t series, std::int64_t plane,
                                std::int64_t later_px) {
  const plan::Ring& planned = plan_->rings[ring];
  OpenVolume& volume = volumes_.at(ring);
  volume.begin_volume();
  for (const std::int64_t slice : volume.planes_around(plane)) {
    const PlanePosition position = planned.planes.position_of(slice, series);
    PlaneRun run = begin_plane(position, steps_of({true, ring}));
    volume.begin_plane(slice,
                       destination_.saved_summaries(*plan_, ring, bound_.number_of(position)),
                       run.stores()[planned.store_id]);
    complete_plane(run, later_px);
  }
}

void Executor::summarise_share(std::size_t ring, std::size_t series) {
  const auto saved = destination_.saved_summaries(*plan_, ring, 0);
  const plan::Ring& planned = plan_->rings[ring];
  for (std::int64_t plane = 0; saved && saved->share() && plane < planned.planes.count; ++plane) {
    if (volumes_.at(ring).first_plane_of(plane) == plane &&
        bound_.covers(plan_->planes, planned.planes.position_of(plane, series))) {
      summarise_volume(ring, series, plane, 0);
    }
  }
}

StackCounts Executor::count_stacks(PlanePosition position, const Steps& steps) {
  StackCounts found;
  Steps so_far;
  for (const plan::Step* step : steps) {
    if (!so_far.empty() && plan::product_of(*so_far.back()) != plan::product_of(*step)) {
      so_far.clear();
    }
    so_far.push_back(step);
    const auto* host_step = std::get_if<plan::HostStep>(step);
    if (host_step == nullptr) {
      continue;
    }
    const std::size_t index = host_step->measurement;
    const plan::Measurement& measurement = plan_->measurements[index];
    const std::vector<PlanePosition> planes =
        bound_.planes_spanned(position, measurement.over, measurement.axes()).value();
    if (planes.size() == 1) {
      continue;
    }
    if (!counted_stacks_[planes.front()].contains(index)) {
      std::optional<Counts> counts = count_planes(planes, so_far);
      // Earlier counts are needed again only if the planes of several stacks are interleaved.
      if (std::ssize(counted_stacks_) * measurement.counters().bytes() > most_counted_bytes) {
        counted_stacks_.clear();
      }
      counted_stacks_[planes.front()][index] = std::move(counts);
    }
    found[index] = counted_stacks_[planes.front()][index];
  }
  return found;
}

std::optional<Counts> Executor::count_planes(const std::vector<PlanePosition>& planes,
                                             const Steps& steps) {
  const std::size_t index = std::get<plan::HostStep>(*steps.back()).measurement;
  const graph::Counters& counters = plan_->measurements[index].counters();
  const Steps before(steps.begin(), steps.end() - 1);
  bool is_complete = true;
  const auto count = [&] {
    Counts total(counters.count());
    for (std::size_t nth = 0; nth < planes.size(); ++nth) {
      {
        PlaneRun run = begin_plane(planes[nth], before);
        run.end_with_counts(*steps.back());
        // Each plane is counted, and then computed.
        const auto later_planes =
            static_cast<std::int64_t>(planes.size() - nth - 1) + bound_.planes().count;
        complete_plane(run, later_planes * run.remainder().pixels);
        if (const std::optional<Counts>& counts = run.counts()) {
          counters.join(total, *counts);
        } else {
          is_complete = false;
        }
      }
      shared_.prefetch.reset();
    }
    return total;
  };
  const bool is_shared =
      context_.reductions != nullptr &&
      destination_.section_counts(*plan_, bound_.number_of(planes.front())) == nullptr;
  Counts total = is_shared
                     ? context_.reductions->find_or_measure(bound_, *plan_, planes, index, count)
                     : count();
  return is_complete ? std::optional(std::move(total)) : std::nullopt;
}

}  // namespace millrace::exec
