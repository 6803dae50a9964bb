#include "run/plane_run.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"
#include "device/device.hpp"
#include "formats/raw_blocks.hpp"
#include "run/shards/kept_counts.hpp"

namespace millrace::run {
namespace {

/// A refusal may pass, so a plan that cannot shrink is tried again this often.
constexpr int most_plain_retries = 3;

}  // namespace

PlaneRun::PlaneRun(const ItemSetting& setting, Preparation& prepared, std::vector<OpenStore> stores,
                   KeptCounts* kept, std::int64_t later_planes)
    : setting_(setting),
      prepared_(prepared),
      stores_(std::move(stores)),
      kept_(kept),
      later_pixels_(later_planes * remainder().pixels) {}

void PlaneRun::run() {
  std::vector<plan::PlannedPass>& passes = prepared_.plan.passes;
  while (!passes.empty()) {
    const std::int64_t done_px = setting_.tally.progress.done_pixels;
    try {
      run_pass();
      passes.erase(passes.begin());
      close_spools();
      plain_retries_ = 0;
    } catch (const Error& error) {
      const plan::Pass& pass = passes.front().pass;
      const bool loses_check = !pass.measures() && plan::has_checked_kernel(pass.graph) &&
                               setting_.tally.progress.done_pixels > done_px;
      if (error.kind() != ErrorKind::device || !recover(error)) {
        throw;
      }
      if (loses_check) {
        setting_.warn("a kernel's check has missed the chunks from before the device's failure");
      }
    }
  }
}

bool PlaneRun::recover(const Error& error) {
  if (const std::vector<std::string> warnings = setting_.team.drop_failed(); !warnings.empty()) {
    std::ranges::for_each(warnings, setting_.warn);
    return true;
  }
  if (dynamic_cast<const device::OutOfDeviceMemory*>(&error) == nullptr) {
    return false;
  }
  if (!replan_pass() && ++plain_retries_ > most_plain_retries) {
    fail(ErrorKind::device,
         "{}, though the job asked for only {}; free some of its memory, or choose another device",
         error.what(), format_bytes(prepared_.plan.passes.front().schedule.device_bytes));
  }
  ++setting_.tally.replans;
  return true;
}

std::map<int, Rect> PlaneRun::slices_of(int nth, Size size) const {
  return kept_ != nullptr ? kept_->slices_to_count(measurements_ + nth)
                          : std::map<int, Rect>{{0, Rect::of(size)}};
}

Remainder PlaneRun::remainder() const {
  return remainder_of(prepared_.plan, stores_,
                      [this](int nth, Size size) { return slices_of(nth, size); });
}

void PlaneRun::run_pass() {
  const plan::PlannedPass& planned = prepared_.plan.passes.front();
  Tally& tally = setting_.tally;
  const auto first = planned.pass.measures()
                         ? prepared_.parts.end()
                         : prepared_.parts.find(planned.pass.writes.front().store);
  if (first == prepared_.parts.end() || first->second.part == Layer{}) {
    tally.chunk = planned.schedule.walk.chunks.block;
  }
  stores_.resize(prepared_.plan.stores.size());
  const Remainder left = remainder();
  open_spools(left);
  tally.progress.total_pixels = tally.progress.done_pixels + left.pixels + later_pixels_;
  if (planned.pass.measures()) {
    kept_ != nullptr ? measure_slices() : measure();
    ++measurements_;
  } else if (!left.region.empty()) {
    attempt_pass(setting_, prepared_, stores_, left.region);
  }
}

void PlaneRun::measure() {
  const plan::Pass& pass = prepared_.plan.passes.front().pass;
  std::shared_ptr<Findings::Entry> shared =
      setting_.findings == nullptr ? nullptr
                                   : setting_.findings->entry_for(prepared_, pass, measurements_);
  shared = shared ? shared : std::make_shared<Findings::Entry>("");
  const std::scoped_lock lock(shared->mutex);
  if (shared->counts.empty()) {
    shared->counts = attempt_pass(setting_, prepared_, stores_, Rect::of(pass.size()));
  }
  pass.graph.back().routine()->counters.read(shared->counts);
}

void PlaneRun::measure_slices() {
  const plan::Pass& pass = prepared_.plan.passes.front().pass;
  for (const auto& [index, slice] : kept_->slices_to_count(measurements_)) {
    kept_->keep(measurements_, index, attempt_pass(setting_, prepared_, stores_, slice));
  }
  kept_->conclude(measurements_, pass.graph.back().routine()->counters);
}

void PlaneRun::open_spools(const Remainder& left) {
  for (const plan::Write& write : prepared_.plan.passes.front().pass.writes) {
    if (OpenStore& open = stores_[write.store]; open.sink == nullptr) {
      const plan::Store& store = prepared_.plan.stores[write.store];
      const Grid& grid = store.layout.grid;
      formats::Spool spool = formats::create_spool(
          setting_.spool_folder, {grid.image, store.bands, store.type}, grid.block);
      formats::BlockSink* sink = spool.sink.get();
      open = {std::move(spool.source),
              sink,
              {},
              std::move(spool.sink),
              std::vector<bool>(grid.count())};
      open.keep_within(grid, left.wanted.at(write.store));
    }
  }
}

void PlaneRun::close_spools() {
  for (plan::StoreId id = 0; id < stores_.size(); ++id) {
    const auto uses_it = [id](const plan::PlannedPass& planned) {
      return planned.schedule.stores.contains(id);
    };
    if (prepared_.plan.stores[id].is_spool &&
        std::ranges::none_of(prepared_.plan.passes, uses_it)) {
      stores_[id] = {};
    }
  }
}

bool PlaneRun::replan_pass() {
  plan::Plan& plan = prepared_.plan;
  plan::Limits less = prepared_.budgets.limits;
  less.device_bytes = plan.passes.front().schedule.device_bytes / 2;
  std::optional<plan::Plan> smaller_plan =
      plan::try_plan({plan.stores, {plan.passes.front().pass}}, less);
  if (smaller_plan) {
    smaller_plan->passes.insert(smaller_plan->passes.end(), plan.passes.begin() + 1,
                                plan.passes.end());
    plan = std::move(*smaller_plan);
  }
  return smaller_plan.has_value();
}

}  // namespace millrace::run
