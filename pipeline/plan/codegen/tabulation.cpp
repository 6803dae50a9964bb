#include "plan/codegen/tabulation.hpp"

#include <algorithm>
#include <variant>

namespace millrace::codegen {
namespace {

/// A work-item with fewer pixels, such as a GPU's, would spend too long on its table.
constexpr std::int64_t least_item_px = 2048;
/// A lookup and a translation take about as long as calls of these graph::Call::cost.
constexpr double lookup_cost = 30;
constexpr double translation_cost = 15;
/// The tables of more bands would crowd the pixels out of the first cache.
constexpr int most_table_bands = 16;

bool can_index_table(const graph::Node& node) {
  return node.type == graph::NodeType{SampleType::uint8, false} && node.bands <= most_table_bands;
}

}  // namespace

std::vector<Tabulation> find_tabulations(const plan::Graph& graph, const plan::Kernel& kernel,
                                         const plan::Launching& launching) {
  if (launching.item.area() < least_item_px) {
    return {};
  }
  const auto call_of = [&](std::size_t term) -> const graph::Call& {
    return std::get<graph::Call>(graph[kernel.terms[term].node].operation);
  };
  std::vector<Tabulation> found;
  for (std::size_t term = 0; term < kernel.terms.size(); ++term) {
    if (kernel.terms[term].source || !call_of(term).maps_samples) {
      continue;
    }
    // A term has only one user, so a chain never forks.
    const std::size_t operand = kernel.terms[term].operands.front();
    const auto before =
        std::ranges::find(found, operand, [](const Tabulation& each) { return each.chain.back(); });
    if (before != found.end()) {
      before->chain.push_back(term);
    } else if (can_index_table(graph[kernel.terms[operand].node])) {
      found.push_back({operand, {term}});
    }
  }
  if (found.size() == 1 && kernel.write && kernel.terms.size() == 1 + found.front().chain.size()) {
    found.front().translates = graph[kernel.terms.front().node].is<graph::Read>();
  }
  std::erase_if(found, [&](const Tabulation& each) {
    double cost = 0;
    for (const std::size_t term : each.chain) {
      cost += call_of(term).cost;
    }
    return cost < (each.translates ? translation_cost : lookup_cost);
  });
  return found;
}

}  // namespace millrace::codegen
