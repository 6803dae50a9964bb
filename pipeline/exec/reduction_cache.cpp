#include "exec/reduction_cache.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/units.hpp"

namespace millrace::exec {
namespace {

// No budget counts the cache's memory, so it stays small.
constexpr std::int64_t most_entry_bytes = mib;
constexpr std::size_t most_entries = 16;
constexpr std::int64_t most_table_values = 4096;

struct ArgumentText {
  std::string operator()(int value) const { return fmt::format(" int {}", value); }
  std::string operator()(double value) const { return fmt::format(" real {}", value); }
  std::string operator()(graph::LaunchInt each) const {
    return fmt::format(" size {}", each.value);
  }
  std::string operator()(const std::vector<double>& values) const {
    return fmt::format(" reals {}", values);
  }
  std::string operator()(const graph::LaunchReals& list) const { return (*this)(list.values); }
};

std::string call_key(const graph::Call& call) {
  std::string key =
      fmt::format(" call {} {} {} {}", call.file, call.function, call.strip_px, call.source);
  for (const graph::Argument& argument : call.arguments) {
    key += std::visit(ArgumentText{}, argument);
  }
  if (const auto& routine = call.routine) {
    key += fmt::format(" counters {} {} {}", routine->counters.sums, routine->counters.maxima,
                       routine->users_code ? routine->users_code->text : "");
  }
  return key;
}

/// A window is a function, so it is described by the region that it reads for the whole image.
std::string operand_key(const graph::Operand& operand, Size size) {
  const Rect read = operand.window ? operand.window(Rect::of(size)) : Rect{};
  return fmt::format(" from {} at {} {} {} {} edge {} {} {} {}", operand.node, read.x, read.y,
                     read.width, read.height, static_cast<int>(operand.edge.mode),
                     operand.edge.ones_begin, operand.edge.ones_end, operand.transposed);
}

}  // namespace

std::optional<std::string> reduction_key(
    const plan::Pass& pass,
    const std::function<std::optional<std::string>(plan::StoreId)>& name_input) {
  std::string key;
  for (const graph::Node& node : pass.graph) {
    key += fmt::format("\n{}x{}x{}", node.size.width, node.size.height, node.bands);
    for (const graph::Operand& operand : node.operands) {
      key += operand_key(operand, node.size);
    }
    if (const auto* call = std::get_if<graph::Call>(&node.operation)) {
      key += call_key(*call);
    } else if (const auto* shift = std::get_if<graph::Shift>(&node.operation)) {
      key += fmt::format(" shift {} {}", shift->dx, shift->dy);
    } else if (const auto* table = std::get_if<graph::Table>(&node.operation)) {
      if (table->after || node.size.area() > most_table_values) {
        return std::nullopt;
      }
      std::vector<double> values(node.size.area());
      table->fill(Rect::of(node.size), values);
      key += fmt::format(" table {}", values);
    } else {
      const auto& read = std::get<graph::Read>(node.operation);
      const std::optional<std::string> input = name_input(read.store);
      if (!input) {
        return std::nullopt;
      }
      key += fmt::format(" read {} nodata {} {} {} {} {}", traits(read.type).name,
                         read.nodata.has_value(), read.nodata.value_or(0), read.nodata_margin,
                         read.alpha_band, *input);
    }
  }
  return key;
}

Counts ReductionCache::find_or_measure(const plan::BoundJob& bound, const plan::Plan& plan,
                                       std::span<const PlanePosition> planes,
                                       std::size_t measurement,
                                       const std::function<Counts()>& measure) {
  const PlanePosition plane = planes.front();
  std::string key = fmt::format("{} of {} planes", measurement, planes.size());
  if (runs_ == Runs::regions) {
    key += fmt::format(" from {}", bound.number_of(plane));
  } else {
    const auto name_input = [&](plan::StoreId id) -> std::optional<std::string> {
      const std::optional<plan::InputLayer>& layer = plan.stores[id].input;
      if (!layer || layer->input == 0) {
        return std::nullopt;
      }
      return fmt::format("page {} of {}", bound.page_of(layer->input, plane), plan.stores[id].name);
    };
    const plan::Measurement& wanted = plan.measurements[measurement];
    const std::optional<std::string> graph = reduction_key(wanted.pass, name_input);
    if (!graph || wanted.counters().bytes() > most_entry_bytes) {
      return measure();
    }
    // Another item's first input may call for another precision.
    key += fmt::format(" {}{}", plan.budgets.limits.style.real_bits, *graph);
  }

  const std::shared_ptr<Entry> entry = entry_for(plan, key);
  const std::scoped_lock lock(entry->computing);
  if (entry->counts.empty()) {
    entry->counts = measure();
  }
  return entry->counts;
}

objects::SharedResult ReductionCache::find_or_conclude(
    const plan::Plan& plan, std::size_t ring, PlanePosition first,
    const std::function<objects::SharedResult()>& conclude) {
  if (runs_ != Runs::regions) {
    return conclude();
  }
  const std::shared_ptr<Entry> entry =
      entry_for(plan, fmt::format("volume {} at {} {} {}", ring, first.series, first.t, first.z));
  const std::scoped_lock lock(entry->computing);
  if (!entry->result) {
    entry->result = conclude();
  }
  return entry->result;
}

std::shared_ptr<ReductionCache::Entry> ReductionCache::entry_for(const plan::Plan& plan,
                                                                 std::string key) {
  // A run that holds device memory must never wait for a run that may be waiting for that memory.
  key += plan.held_device_bytes > 0 ? " held" : "";
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(entries_, key, &Entry::key);
  if (found != entries_.end()) {
    return *found;
  }
  if (entries_.size() == most_entries) {
    entries_.pop_front();
  }
  return entries_.emplace_back(std::make_shared<Entry>(key));
}

}  // namespace millrace::exec
