#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/geometry.hpp"
#include "core/sample_type.hpp"
#include "graph/routine.hpp"

namespace millrace::graph {

using NodeId = std::size_t;

/// What a window sees beyond the image. The order is that of kernels/edges.cl.
struct Edge {
  enum class Mode { clamp, mirror, zero };
  Mode mode = Mode::clamp;
  /// Under `zero`, these bands are 1 instead: they count valid samples, and a zero is valid.
  int ones_begin = 0;
  int ones_end = 0;
};

/// Maps a rectangle of an operation's result to the rectangle of an operand that it reads.
/// It overlaps the image, and may leave it by no more than it reaches into it from that side.
using RegionMap = std::function<Rect(const Rect&)>;

/// How a RegionMap moves as its argument does. Each allows more than the one before.
enum class Order {
  kept,       ///< Columns depend on columns alone, and rows on rows and in their order.
  separable,  ///< Each axis depends on one axis alone.
  none,
};

/// An image that an operation reads: at its own place only, or through a window.
struct Operand {
  NodeId node = 0;
  RegionMap window;
  Edge edge;
  /// The window shows the image with columns and rows exchanged. Such an operand is the first of a
  /// call that works in strips, and its node has no other user.
  bool transposed = false;
  Order order = Order::kept;
};

/// An `int` that is set at each launch, so that it costs no compile. Sizes are passed this way.
struct LaunchInt {
  std::int64_t value = 0;
};

/// In the kernel: `int`, `real`, `__constant real*` and `int`. All but the last are compiled in.
using Argument = std::variant<int, double, std::vector<double>, LaunchInt>;

/// Stored pixels: a job's input, or a spool.
struct Read {
  std::size_t store = 0;
  SampleType type = SampleType::uint8;
  std::optional<double> nodata;
  /// Samples this near to `nodata` are missing too, since a tag may give a huge value rounded.
  double nodata_margin = 0;
  /// Opaque may be the nodata value, so this band is missing only where all the others are.
  int alpha_band = -1;
};

/// One band of numbers that the host works out for each chunk. It is read through windows only.
struct Table {
  /// Fills zeroed `values` with the rectangle's, row by row. Called from several threads at once.
  std::function<void(const Rect&, std::span<double> values)> fill;
  std::optional<NodeId> after;  ///< The routine whose findings it needs, in the job's graph.
  std::int64_t held_bytes = 0;  ///< What `fill` keeps on the host, if that may be much.
  bool as_floats = false;       ///< It holds `float`, whatever `real` is. Only row 0 can be read.
};

/// Pixel (x, y) is the operand's (x + dx, y + dy).
struct Shift {
  std::int64_t dx = 0;
  std::int64_t dy = 0;
};

/// A call of `function(place, operands..., arguments..., out)`: see kernels/common.cl.
struct Call {
  std::string file;  ///< The name of a file in kernels/, without its ending.
  std::string function;
  std::vector<Argument> arguments;
  double cost = 1;          ///< Roughly the arithmetic operations for each sample of the result.
  std::string source;       ///< The function's text, if the stage made it rather than the file.
  bool only_moves = false;  ///< Each result is one of the operand's samples, unchanged.
  /// If not 0, the function gives up to this many rows of one band at once, and so can share work
  /// between them: see kernels/strips.cl. All its operands are windows. If the first is transposed,
  /// the function sees its result transposed too, and so works along rows.
  int strip_px = 0;
  std::optional<Routine> routine;
  /// The call decides that some results are missing, though its operands are valid there.
  bool marks_missing = false;
};

/// One operation. Its values are `real`, with NaN for nodata.
struct Node {
  std::string label;  ///< The stage that it came from.
  Size size;
  int bands = 1;
  std::vector<Operand> operands;
  std::variant<Read, Table, Shift, Call> operation;

  template <typename Operation>
  bool is() const {
    return std::holds_alternative<Operation>(operation);
  }

  /// Call::strip_px, or 0 if it is no call.
  int strip_px() const { return is<Call>() ? std::get<Call>(operation).strip_px : 0; }
  /// Null unless it is one.
  const Routine* routine() const {
    const auto* call = std::get_if<Call>(&operation);
    return call != nullptr && call->routine ? &*call->routine : nullptr;
  }
  bool only_measures() const { return bands == 0; }
  bool works_transposed() const { return !operands.empty() && operands.front().transposed; }
};

/// A node's id is its index, and its operands come before it.
using Graph = std::vector<Node>;

}  // namespace millrace::graph
