#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "graph/context.hpp"

// Statistics of a whole image. A stage asks for them while it builds its graph, but they exist only
// once a measuring pass has run, so they reach its kernel as a table. Nodata and clear pixels are
// left out.
namespace millrace::stages::statistics {

using Counts = std::span<const std::uint64_t>;

template <typename Result>
struct Finding {
  graph::NodeId measured_by = 0;
  std::shared_ptr<const Result> result;  ///< Empty until that node's pass is complete.
  std::int64_t held_bytes = 0;           ///< What it keeps on the host, if that may be much.
};

/// A window on just the pixel that is being measured.
inline graph::Operand own_pixel(graph::NodeId node) {
  return {node, [](const Rect& rect) { return rect; }};
}

/// Adds a pass that applies the routine `call` to every pixel of `size`. `conclude` gets its
/// Counts.
template <typename Conclude>
auto measure(graph::Context& context, Size size, std::vector<graph::Operand> windows,
             graph::Call call, graph::Counters counters, const Conclude& conclude) {
  using Result = decltype(conclude(Counts()));
  const auto result = std::make_shared<Result>();
  counters.read = [result, conclude](Counts counts) { *result = conclude(counts); };
  call.routine = {.counters = std::move(counters)};
  return Finding<Result>{context.add(size, 0, std::move(windows), std::move(call)), result};
}

/// A window whose samples are the numbers that `numbers_of` gives for each item of a finding.
template <typename Item, typename NumbersOf>
graph::Operand add_table_of(graph::Context& context, const Finding<std::vector<Item>>& finding,
                            std::int64_t count, NumbersOf numbers_of) {
  const auto fill = [result = finding.result, numbers_of](const Rect&, std::span<double> values) {
    auto next = values.begin();
    for (const Item& item : *result) {
      next = std::ranges::copy(numbers_of(item), next).out;
    }
  };
  return context.add_row(
      count, {.fill = fill, .after = finding.measured_by, .held_bytes = finding.held_bytes});
}

}  // namespace millrace::stages::statistics
