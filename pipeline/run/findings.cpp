#include "run/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "core/units.hpp"

namespace millrace::run {
namespace {

// No budget counts what a batch keeps here.
constexpr std::int64_t most_shared_bytes = mib;
constexpr std::size_t most_entries = 16;

std::string numbers_of(const graph::Call& call) {
  std::string text = call.function;
  for (const graph::Argument& argument : call.arguments) {
    if (const auto* number = std::get_if<double>(&argument)) {
      text += fmt::format(" {}", *number);
    }
  }
  return text;
}

/// The stages are the same for all items, but the files differ, and so may what the stages take
/// from the first input's header. Empty if the pass has more to it than this can tell.
std::optional<std::string> shared_text(const Preparation& prepared, const plan::Pass& pass) {
  std::string text;
  for (const graph::Node& node : pass.graph) {
    text += fmt::format("\n{}x{}x{} ", node.size.width, node.size.height, node.bands);
    if (const auto* read = std::get_if<graph::Read>(&node.operation)) {
      if (read->store == 0 || read->store >= prepared.pages.size()) {
        return std::nullopt;
      }
      text +=
          fmt::format("{} {}", prepared.pages[read->store], prepared.plan.stores[read->store].name);
    } else if (const auto* call = std::get_if<graph::Call>(&node.operation)) {
      text += numbers_of(*call);
    } else if (node.is<graph::Table>()) {
      return std::nullopt;
    }
  }
  return pass.graph.back().routine()->counters.bytes() <= most_shared_bytes ? std::optional(text)
                                                                            : std::nullopt;
}

}  // namespace

std::shared_ptr<Findings::Entry> Findings::entry_for(const Preparation& prepared,
                                                     const plan::Pass& pass, int nth) {
  const std::optional<std::string> text = runs_ == Runs::samples ? "" : shared_text(prepared, pass);
  if (!text) {
    return nullptr;
  }
  const std::string key = std::to_string(nth) + *text;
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

}  // namespace millrace::run
