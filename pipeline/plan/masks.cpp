#include "plan/masks.hpp"

#include <string_view>

namespace millrace::plan {
namespace {

constexpr std::string_view masking_function = "apply_mask";

}  // namespace

graph::Image add_mask(Graph& graph, const graph::Image& image, StoreId mask) {
  const ImageInfo& info = image.info;
  const NodeId read = add_node(graph, {"mask", info.size, 1, {}, graph::Read{mask}});
  const graph::Call call{.file = "masks",
                         .function = std::string(masking_function),
                         .arguments = {info.bands},
                         .only_moves = true,
                         .marks_missing = true};
  graph::Image masked = image;
  masked.node = add_node(graph, {"mask", info.size, info.bands, {{image.node}, {read}}, call});
  masked.may_be_missing = true;
  return masked;
}

std::optional<MovedUnderMask> move_under_mask(Graph& graph, NodeId node) {
  const Origin origin = origin_of(graph, node);
  const auto* call = std::get_if<graph::Call>(&graph[origin.node].operation);
  if (call == nullptr || call->function != masking_function) {
    return std::nullopt;
  }
  const auto move = [&](std::size_t operand) {
    return add_shift(graph, graph[origin.node].operands[operand].node, graph[node].size,
                     origin.offset);
  };
  return MovedUnderMask{move(0), move(1)};
}

}  // namespace millrace::plan
