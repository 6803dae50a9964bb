#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "plan/work.hpp"

namespace millrace::plan {

/// A buffer that a kernel reads: a node's planes of `real`, or the stored samples of a read.
struct Source {
  NodeId node = 0;
  bool stored = false;

  bool operator==(const Source&) const = default;
};

/// One statement of a kernel, which gives a node's value at a pixel.
struct Term {
  NodeId node = 0;
  std::optional<std::size_t> source;  ///< Where it is loaded from. Empty for a call.
  std::optional<std::size_t> offset;  ///< Indexes the two integers that move it from the pixel.
  std::vector<std::size_t> operands;  ///< Of a call: a source for a window, else an earlier term.
  std::size_t first_integer = 0;      ///< Where a call's LaunchInts start.
};

/// Its parameters are the area, a pointer and a shape for each source and for the target, and the
/// integers.
struct Kernel {
  NodeId root = 0;
  std::optional<std::size_t>
      write;  ///< The write that it packs; else it fills root's intermediate.
  std::vector<Source> sources;
  std::vector<Term> terms;  ///< The last one is the result.
  std::vector<std::int32_t> integers;
  double operations_per_px = 0;

  /// Of its root, unless it only packs what that has left in a buffer.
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
  std::set<NodeId> transposed;  ///< Their intermediate holds them with columns and rows exchanged.
};

/// Compiles each node into the kernel that uses it, unless it is a routine or works in strips, or a
/// window or a second user needs it in a buffer. Nodes whose lives do not overlap share a buffer.
Program fuse(const Pass& pass);

}  // namespace millrace::plan
