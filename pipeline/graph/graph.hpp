#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/collection.hpp"
#include "core/geometry.hpp"
#include "core/image_info.hpp"
#include "core/sample_type.hpp"
#include "graph/stack_axes.hpp"
#include "millrace/tiles.hpp"

namespace millrace::objects {
class VolumeFunction;
}

namespace millrace::graph {

enum class ScratchIn { private_memory, local_memory, global_memory };

/// The names that a job uses, in the order of ScratchIn.
constexpr std::array<std::string_view, 3> scratch_in_names{"private", "local", "global"};

constexpr std::string_view name_of(ScratchIn where) {
  return scratch_in_names.at(static_cast<std::size_t>(where));
}

/// A result of a reduction that the report gives.
struct Finding {
  std::string name;
  std::function<std::vector<double>()> values;  ///< Called after the reduction's host step.
};

/// The 64-bit counters of a reduction, which all the pixels of a pass share. They start at 0. The
/// first `sums` are only added to and the other `maxima` are only raised, so the order of pixels
/// does not matter.
struct Counters {
  std::int64_t sums = 0;
  std::int64_t maxima = 0;
  /// The host step: called with the counts once the pass is complete. It may throw Error. It may be
  /// called again for another plane, and then replaces all that it concluded before. Tables read
  /// that conclusion, so the planes that share a graph must run one after another.
  std::function<void(std::span<const std::uint64_t>)> read;
  /// Frees what `read` has concluded, before the next plane is measured.
  std::function<void()> forget = [] {};
  PlaneSpan over;  ///< The planes whose counts are joined before `read` gets them.
  std::vector<Finding> findings;

  std::int64_t count() const { return sums + maxima; }
  std::int64_t bytes() const { return count() * std::int64_t{sizeof(std::uint64_t)}; }

  /// Merges the counts of another set of pixels into `total`.
  void join(std::span<std::uint64_t> total, std::span<const std::uint64_t> more) const {
    for (std::int64_t index = 0; index < count(); ++index) {
      total[index] =
          index < sums ? total[index] + more[index] : std::max(total[index], more[index]);
    }
  }
};

/// OpenCL C that a user wrote. Nothing is known of its cost.
struct UsersCode {
  std::string text;
  std::string file;           ///< The name that error messages give the code.
  std::string place;          ///< Where the job defines the stage, for error messages.
  std::string original_text;  ///< The text before Millrace added its checks and conversions.
};

/// The resources of a call that computes one pixel at a time: see kernels/routine.cl. All of a
/// routine's operands are windows, and it is compiled as a program of its own. A routine with no
/// result bands is a reduction: its pass covers the whole image, before any pass that uses its
/// result.
struct Routine {
  std::int64_t scratch_floats = 0;      ///< The working memory of each pixel in flight.
  std::optional<ScratchIn> scratch_in;  ///< If empty, the planner chooses the memory.
  Counters counters;
  std::optional<UsersCode> users_code;
};

using NodeId = std::size_t;

/// The values that a node's samples can have. Kernels compute every node in the job's real type;
/// an integer type is a guarantee about the results, on which exact methods and narrow spools rely.
/// (In float32, a 32-bit integer is the nearest float, as it is everywhere else.)
struct NodeType {
  /// Set if every valid sample is a whole number in this type's range, and none is a negative zero.
  std::optional<SampleType> integer;
  /// Whether a sample can be NaN. Always true of the real type, where any arithmetic may give one.
  bool may_be_missing = true;

  /// The narrowest type of the whole numbers in a range, or the real type if none holds them all.
  static NodeType of_range(double lowest, double highest, bool may_be_missing);

  /// The integer type, or else `real`, the floating-point type in which the job computes.
  SampleType sample_type(SampleType real) const { return integer.value_or(real); }
  /// A narrow type that stores every value, with NaN for a missing one.
  SampleType exact_type(SampleType real) const;
  NodeType or_missing(bool adds_missing) const { return {integer, may_be_missing || adds_missing}; }

  bool operator==(const NodeType&) const = default;
};

/// The narrowest type that holds the values of both types.
NodeType common_type(const NodeType& a, const NodeType& b);

/// What a window sees beyond the image. The modes are in the order of kernels/edges.cl.
struct Edge {
  enum class Mode { clamp, mirror, zero };
  Mode mode = Mode::clamp;
  /// Under `zero`, these bands are 1 instead: they count valid samples, and a zero is valid.
  int ones_begin = 0;
  int ones_end = 0;
};

/// Maps a rectangle of an operation's result to the rectangle that it reads of an operand. That
/// rectangle must overlap the operand's image. On each side it may extend beyond the image only as
/// far as it reaches into it, so that a mirrored edge has the samples that it needs.
using RegionMap = std::function<Rect(const Rect&)>;

/// How the rectangle that a RegionMap gives moves with its argument. Each value is a weaker
/// guarantee than the one before.
enum class Order {
  kept,       ///< Columns map to columns and rows to rows, and rows keep their order.
  separable,  ///< Each axis depends on one axis alone.
  none,
};

/// The buffers that a call can read through a window. Each value allows those before it too, and
/// the planner chooses among them. See kernels/typed_windows.cl.
enum class BufferFormat {
  reals,   ///< A band buffer of `real` for each band. The call takes a `Window`.
  typed,   ///< Band buffers of the node's integer type. The call takes a `TypedWindow`.
  stored,  ///< The interleaved samples of a read. The window must never leave the image.
};

/// An image that an operation reads: through `window`, or if that is empty, only at the pixel that
/// is being computed.
struct Operand {
  NodeId node = 0;
  RegionMap window;
  Edge edge;
  /// The window shows the image with columns and rows exchanged. Such an operand is the first of a
  /// call that works in strips, and its node has no other user.
  bool transposed = false;
  Order order = Order::kept;
  BufferFormat format = BufferFormat::reals;
};

/// An `int` that is passed at each launch, so that a new value needs no compile. Sizes are passed
/// this way.
struct LaunchInt {
  std::int64_t value = 0;
  bool shapes_work = false;  ///< The value is a radius or the like, on which tuning depends.
};

/// A short list that is passed at each launch. It lies in private memory, so a kernel should index
/// it only in loops that are unrolled.
struct LaunchReals {
  std::vector<double> values;
};

/// An argument of a call. The kernel receives the alternatives as `int`, `real`, `__constant
/// real*`, `int` and `const real*`. An `int` and a `__constant` list are compiled in. The others
/// are passed at each launch, as far as a kernel's parameters have room for them.
using Argument = std::variant<int, double, std::vector<double>, LaunchInt, LaunchReals>;

/// The use of a caller's function on every tile of an image. One pass computes the tiles and hands
/// them to the function, and later passes read its results from a spool.
struct TileCall {
  TileFunction function;
  /// A node of the job's whole graph that holds every tile with its halo, side by side.
  NodeId tiles = 0;
  ImageInfo info;  ///< Says how that node's values become the samples that the function gets.

  std::int64_t side_px() const { return function.tile_px + 2 * function.halo_px; }
};

/// A ring buffer of one node's planes, which later nodes read along an axis of the stack. Each
/// plane is computed when it is first read, and stays until a later one takes its slot.
struct PlaneRing {
  enum class Use {
    sliding,  ///< Consecutive results read nearly the same planes.
    whole,    ///< Each result reads every plane along the axis, and no other result reads those.
    running,  ///< Each plane is computed from the one before it, as a running sum is.
    /// The planes go to `function`, and the ring holds its results for whole volumes of `span`
    /// slices.
    volume,
  };

  NodeId source = 0;  ///< A node of the job's whole graph.
  char axis = 'Z';
  Use use = Use::sliding;
  std::int64_t span = 1;  ///< The most consecutive positions that must be at hand together.
  std::shared_ptr<const objects::VolumeFunction> function;
  std::string place;  ///< Names the stage in the function's errors.
};

/// A plane that a result reads, by its position along the axis. At -1 it is a plane of zeros.
struct Tap {
  std::int64_t position = 0;
  double weight = 1;
};

/// The planes that one plane of a result reads.
struct Taps {
  std::int64_t centre = 0;  ///< The position that lies at the result's centre, or -1 for none.
  std::vector<Tap> list;
};

/// How a node reads the planes of a ring. kernels/stacks/planes.cl has the kernel's side. A volume
/// has no taps, and is read like an input.
struct PlaneWindow {
  std::shared_ptr<const PlaneRing> ring;
  std::function<Taps(std::int64_t position)> taps;  ///< `position` is that of the result.
  std::int64_t most_planes = 1;                     ///< The most different planes among the taps.
  StackAxes axes;                                   ///< The result's axes.
};

/// Reads stored pixels: a job's input, a spool, a ring, or the results of a caller's function.
struct Read {
  std::size_t store = 0;
  SampleType type = SampleType::uint8;
  std::optional<double> nodata;
  /// Samples this near to `nodata` are missing too, since a tag may give a huge value rounded.
  double nodata_margin = 0;
  /// The value for opaque may equal `nodata`, so this band is missing only where all the others
  /// are.
  int alpha_band = -1;
  std::shared_ptr<const TileCall> call = nullptr;  ///< The function that gives the pixels, if any.
  /// How the files of an `each` input are laid out, if the store is such an input.
  std::shared_ptr<const AtlasLayout> atlas = nullptr;
  /// Set if the store is a ring. Calls read its taps only through windows of stored samples.
  std::shared_ptr<const PlaneWindow> planes = nullptr;
  bool is_resident = false;  ///< The ring lies on the device, so nothing is uploaded.
};

/// One band of numbers that the host computes for each chunk. Calls read it only through windows.
struct Table {
  /// Fills `values`, which start as zeros, with the rectangle's numbers, row by row. Several
  /// threads call it at once.
  std::function<void(const Rect&, std::span<double> values)> fill;
  /// The reduction whose result `fill` needs, as a node of the job's whole graph.
  std::optional<NodeId> after;
  std::int64_t held_bytes = 0;  ///< The host memory that `fill` keeps, where that can be large.
  /// The device gets `float`, whatever `real` is, and can read only row 0.
  bool as_floats = false;
  /// Set in place of `fill` if the numbers are the taps with which this store, a ring, is read.
  std::optional<std::size_t> taps_of;
};

/// A crop or a translation: pixel (x, y) is the operand's (x + dx, y + dy).
struct Shift {
  std::int64_t dx = 0;
  std::int64_t dy = 0;
};

/// A call of `function(place, operands..., arguments..., out)`: see kernels/common.cl.
struct Call {
  std::string file;  ///< The name of a file in or below kernels/, without folder or ending.
  std::string function;
  std::vector<Argument> arguments;
  double cost = 1;          ///< Roughly the arithmetic operations for each sample of the result.
  std::string source;       ///< The function's text, if the stage generates it.
  bool only_moves = false;  ///< Each result is one of the operand's samples, unchanged.
  /// If not 0, the function gives up to this many rows of one band at once, and so can share work
  /// between them: see kernels/strips.cl. All its operands are windows. If the first is transposed,
  /// the function sees its result transposed too, and so works along rows.
  int strip_px = 0;
  std::optional<Routine> routine;
  /// The call decides that some results are missing, though its operands are valid there.
  bool marks_missing = false;
  /// The type of the results. If it is not set, a call that only moves samples has the common type
  /// of its operands, and any other call has the real type.
  std::optional<NodeType> type;
  /// Each band of the result depends only on the same band of the first operand, and not on the
  /// place. So a table may stand in for the call, where that operand has few values.
  bool maps_samples = false;
  /// Much of the work depends only on the column. A CPU then walks down each column of vectors, so
  /// that the compiler can hoist that work.
  bool shares_columns = false;
};

/// One operation of a graph. Kernels hold its values as `real`, with NaN for nodata.
struct Node {
  std::string label;  ///< The name of the stage that added the node.
  Size size;
  int bands = 1;
  std::vector<Operand> operands;
  std::variant<Read, Table, Shift, Call> operation;
  /// What the samples stand for. add_node() infers it for a node that has operands.
  ImageKind kind = ImageKind::picture;
  NodeType type;   ///< Inferred by add_node().
  StackAxes axes;  ///< Inferred by add_node(), unless the node reads an input.

  template <typename Operation>
  bool is() const {
    return std::holds_alternative<Operation>(operation);
  }

  /// Call::strip_px, or 0 if the node is not a call.
  int strip_px() const { return is<Call>() ? std::get<Call>(operation).strip_px : 0; }
  /// Null if the node is not a routine.
  const Routine* routine() const {
    const auto* call = std::get_if<Call>(&operation);
    return call != nullptr && call->routine ? &*call->routine : nullptr;
  }
  /// Null if the node does not read a ring.
  const PlaneWindow* plane_window() const {
    return is<Read>() ? std::get<Read>(operation).planes.get() : nullptr;
  }
  bool reads_volume() const { return plane_window() != nullptr && plane_window()->ring->function; }
  bool only_measures() const { return bands == 0; }
  bool works_transposed() const { return !operands.empty() && operands.front().transposed; }
};

/// A node's id is its index, and its operands come before it.
using Graph = std::vector<Node>;

/// Infers the node's type, kind and axes from its operation and operands, and appends it.
NodeId add_node(Graph& graph, Node node);

}  // namespace millrace::graph
