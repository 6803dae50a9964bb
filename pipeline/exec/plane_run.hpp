#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "exec/destination.hpp"
#include "exec/held_device.hpp"
#include "exec/prefetch.hpp"
#include "exec/run_context.hpp"
#include "plan/plan.hpp"

namespace millrace::exec {

/// Counts by measurement. An entry is empty if other runs have yet to count their sections.
using StackCounts = std::map<std::size_t, std::optional<Counts>>;

/// What outlasts a PlaneRun.
struct SharedByPlanes {
  plan::BoundJob& bound;
  RunContext& context;
  std::int64_t prefetch_bytes = 0;
  std::optional<Prefetch> prefetch;
  std::optional<HeldDevice> device;  ///< Empty if each pass takes its own memory.
  bool has_recovered = false;        ///< After a device's failure, passes run one at a time.
  /// The findings that the report has of the present Plan, since a step may run again.
  std::set<std::tuple<plan::NodeId, std::string, PlanePosition>> reported;

  /// Adds what a node has found to the report. The flags say along which axes it varies.
  void report(plan::NodeId node, Report::Finding finding, PlanePosition position, bool has_t,
              bool has_z);
};

/// Runs some steps of a Plan for one plane. Its list of steps and its stores are its own, so that
/// scheduling a pass again leaves the Plan as it is.
class PlaneRun {
 public:
  /// What remains of the plane.
  struct Remainder {
    std::deque<Rect> regions;              ///< What each step must compute.
    std::map<plan::StoreId, Rect> wanted;  ///< What the remaining passes read of each store.
    std::int64_t pixels = 0;               ///< The work of all passes, as progress counts it.
  };

  /// Opens the inputs that the steps read. `stack_counts` are the measurements that this plane need
  /// not make.
  PlaneRun(SharedByPlanes& shared, const plan::Plan& plan, PlanePosition position,
           const std::vector<const plan::Step*>& steps, StackCounts stack_counts);

  PlanePosition position() const { return position_; }
  std::span<OpenStore> stores() { return stores_; }
  bool works_towards(plan::Product product) const;
  /// How the steps read rings, by the store of each.
  std::map<plan::StoreId, const graph::PlaneWindow*> plane_windows() const;
  /// Infers bounds backwards, from the unwritten blocks through each pass that is left.
  Remainder remainder() const;

  /// `sections` is null if measurements are made whole.
  void use_sections(SectionCounts* sections) { section_counts_ = sections; }
  /// Appends a host step, which leaves the counts of its pass in counts() and concludes nothing.
  void end_with_counts(const plan::Step& host_step);
  const std::optional<Counts>& counts() const { return measured_; }

  /// `later_px` is the work that follows this plane, for progress.
  void run_steps(std::int64_t later_px);

 private:
  /// A pass that is about to run, and the region that it must compute.
  struct ReadyPass {
    const plan::PlannedPass& planned;
    Rect region;
    std::vector<DevicePass> devices;
  };

  const plan::PlannedPass& pass_at(std::size_t step) const {
    return std::get<plan::PlannedPass>(*steps_[step]);
  }
  bool uses_store(plan::StoreId id) const;

  /// Opens the spools that the next `count` passes write, and returns those that have work to do.
  std::vector<ReadyPass> begin_passes(std::size_t count);
  void open_spool(plan::StoreId id, const Remainder& left);
  /// How many of the next steps can run at the same time: see docs/architecture.md.
  std::size_t overlapping_passes() const;
  /// Whether the passes are a single chunk that no codec has to decode or encode.
  bool is_one_plain_chunk(const std::vector<ReadyPass>& passes) const;
  int threads_for(const std::vector<ReadyPass>& passes) const;
  /// Takes the memory for the passes and runs them at the same time. Returns the counts of a pass
  /// that measures.
  Counts run_passes(std::vector<ReadyPass> passes);
  Counts run_pass(const plan::PlannedPass& planned, const Rect& region);
  void run_measuring_pass(const plan::PlannedPass& planned);
  void run_host_step(const plan::HostStep& step);
  void end_step();

  void acquire_devices(std::vector<ReadyPass>& passes);
  /// These two add a pass's work to `left`, and return its region.
  Rect add_uncounted(const plan::Pass& pass, std::size_t measurement, Remainder& left) const;
  Rect add_unwritten(const plan::Pass& pass, Remainder& left) const;

  /// Makes ready to try the present pass again. Returns false if there is no way to go on.
  bool recover(const Error& error);
  bool reschedule_with_less_memory();

  SharedByPlanes& shared_;
  plan::BoundJob& bound_;
  RunContext& context_;
  const plan::Plan& plan_;
  PlanePosition position_;
  std::deque<const plan::Step*> steps_;
  std::list<plan::Step> rescheduled_steps_;
  std::vector<plan::Store> planned_stores_;
  std::vector<OpenStore> stores_;
  SectionCounts* section_counts_ = nullptr;
  StackCounts stack_counts_;
  /// The measurement whose counts are left in `measured_`, to be joined with other planes'.
  std::optional<std::size_t> joined_;
  std::optional<Counts> measured_;  ///< What the latest measuring pass has left for its host step.
  std::int64_t later_px_ = 0;
  std::int64_t done_before_pass_px_ = 0;
  int retries_ = 0;
};

}  // namespace millrace::exec
