#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "plan/limits.hpp"
#include "plan/work.hpp"

namespace millrace::plan {

/// A buffer that a kernel reads: a node's band buffers, or the stored samples of a read. The node
/// of stored samples may also be a shift of that read.
struct Source {
  NodeId node = 0;
  bool stored = false;

  bool operator==(const Source&) const = default;
};

/// One statement of a kernel, which gives a node's value at a pixel.
struct Term {
  NodeId node = 0;
  /// The source that the value is loaded from. Empty for a call.
  std::optional<std::size_t> source;
  /// The first of two integers that offset the term from the pixel.
  std::optional<std::size_t> offset;
  /// A call's operands: a source for a window, and otherwise an earlier term.
  std::vector<std::size_t> operands;
  std::size_t first_integer = 0;  ///< Where a call's LaunchInts start.
  /// Where a call's real numbers start. Empty if there was no room for them, so that they are
  /// compiled in.
  std::optional<std::size_t> first_real;
};

/// One fused kernel. Its parameters are the area, a pointer and a shape for each source and for the
/// target, the integers, and the reals.
struct Kernel {
  NodeId root = 0;
  /// The write that the kernel packs. If empty, the kernel fills the root's intermediate.
  std::optional<std::size_t> write;
  std::vector<Source> sources;
  std::vector<Term> terms;  ///< The last one is the result.
  std::vector<std::int32_t> integers;
  std::vector<double> reals;
  double operations_per_px = 0;

  /// The root's routine. Null if there is none, or if the kernel only packs the routine's results.
  const graph::Routine* routine(const Graph& graph) const {
    return write ? nullptr : graph[root].routine();
  }
  int strip_px(const Graph& graph) const { return write ? 0 : graph[root].strip_px(); }
};

/// A pass as kernels and buffers. It holds for every chunk size.
struct Program {
  std::vector<NodeId> uploads;  ///< The reads and tables.
  std::vector<Kernel> kernels;  ///< In order. A verbatim write has none.
  std::map<NodeId, std::size_t> intermediate_of;
  std::size_t intermediate_count = 0;
  std::set<NodeId> transposed;  ///< The nodes whose intermediate has columns and rows exchanged.
  /// The nodes whose intermediate holds integers of 8 or 16 bits. All others hold `real`.
  std::map<NodeId, SampleType> narrow;

  /// The size of one sample in a node's band buffers.
  std::int64_t sample_bytes(NodeId node, const KernelStyle& style) const {
    return narrow.contains(node) ? traits(narrow.at(node)).bytes : style.real_bytes();
  }
};

/// Compiles each node into the kernel that uses it, unless it is a routine or works in strips, or a
/// window or a second user needs it in a buffer. Nodes whose lives do not overlap share a buffer.
/// On a CPU, samples stay in their own type as far as the formats of their windows allow.
Program fuse(const Pass& pass, const KernelStyle& style);

}  // namespace millrace::plan
