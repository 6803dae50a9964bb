#include "plan/fusion.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace millrace::plan {
namespace {

using graph::BufferFormat;
using graph::Call;
using graph::Node;
using graph::Operand;

/// Reads and shifts cost so little that each user repeats them.
bool is_repeated(const Node& node) {
  return node.is<graph::Read>() || node.is<graph::Shift>();
}

/// Whether a window can read a node straight from an upload, with no kernel to unpack it first.
bool can_stay_stored(const Graph& graph, NodeId id) {
  // FEW_BANDS of kernels/common.cl. More bands are not separated a vector at a time.
  constexpr int most_bands = 4;
  const graph::Read* read = moved_read(graph, id);
  return read != nullptr && (!read->nodata || std::isnan(*read->nodata)) &&
         graph[id].bands <= most_bands;
}

/// Whether a node's band buffers can hold integers of 8 or 16 bits. Those have no NaN for nodata,
/// and strips and routines store their own results.
bool can_be_narrow(const Node& node) {
  return node.type.integer && traits(*node.type.integer).bytes <= 2 && !node.type.may_be_missing &&
         node.strip_px() == 0 && node.routine() == nullptr;
}

/// Chooses for each node the most compact format that it can have and that all its windows accept.
/// A GPU keeps `real` throughout, since files limit it long before its memory does. Only rings
/// are read as they are stored on any device.
std::vector<BufferFormat> choose_formats(const Graph& graph, const KernelStyle& style) {
  std::vector<BufferFormat> formats(
      graph.size(), style.is_for_cpu() ? BufferFormat::stored : BufferFormat::reals);
  for (NodeId id = graph.size(); id-- > 0;) {
    if (graph[id].plane_window() != nullptr && !graph[id].reads_volume()) {
      formats[id] = BufferFormat::stored;
    } else if (formats[id] == BufferFormat::stored && !can_stay_stored(graph, id)) {
      formats[id] = BufferFormat::typed;
    }
    if (formats[id] == BufferFormat::typed && !can_be_narrow(graph[id])) {
      formats[id] = BufferFormat::reals;
    }
    for (const Operand& operand : graph[id].operands) {
      if (operand.window) {
        formats[operand.node] = std::min(formats[operand.node], operand.format);
      }
    }
  }
  return formats;
}

/// The nodes that need a buffer because of how they are used.
std::vector<bool> buffered_by_use(const Pass& pass, const std::vector<BufferFormat>& formats) {
  std::vector<bool> buffered(pass.graph.size());
  std::vector<int> point_uses(pass.graph.size());
  for (const Write& write : pass.writes) {
    point_uses[write.node] += write.packing.verbatim ? 0 : 1;
  }
  for (NodeId id = pass.graph.size(); id-- > 0;) {
    const Node& node = pass.graph[id];
    buffered[id] = buffered[id] || node.strip_px() > 0 || node.routine() != nullptr ||
                   (node.is<Call>() && point_uses[id] > 1);
    const int evaluations = is_repeated(node) ? point_uses[id] + (buffered[id] ? 1 : 0) : 1;
    for (const Operand& operand : node.operands) {
      if (operand.window) {
        buffered[operand.node] = !pass.graph[operand.node].is<graph::Table>() &&
                                 formats[operand.node] != BufferFormat::stored;
      } else {
        point_uses[operand.node] += evaluations;
      }
    }
  }
  return buffered;
}

/// The real numbers among a call's arguments that may be passed at each launch, in order.
std::vector<double> reals_of(const Call& call) {
  std::vector<double> reals;
  for (const graph::Argument& argument : call.arguments) {
    if (const auto* number = std::get_if<double>(&argument)) {
      reals.push_back(*number);
    } else if (const auto* list = std::get_if<graph::LaunchReals>(&argument)) {
      reals.insert(reals.end(), list->values.begin(), list->values.end());
    }
  }
  return reals;
}

/// What a call, with everything that is fused into it, demands of a kernel.
struct Load {
  std::size_t weight = 0;
  std::set<NodeId> windows;
};

Load own_load(const Node& node, const Call& call) {
  // Pixels live in private memory and lists in constant memory. Both are scarce.
  constexpr std::size_t numbers_per_weight = 256;
  Load load{1 + node.bands / numbers_per_weight};
  for (const graph::Argument& argument : call.arguments) {
    if (const auto* list = std::get_if<std::vector<double>>(&argument)) {
      load.weight += list->size() / numbers_per_weight;
    }
  }
  load.weight += reals_of(call).size() / numbers_per_weight;
  for (const Operand& operand : node.operands) {
    if (operand.window) {
      load.windows.insert(operand.node);
    }
  }
  return load;
}

/// Buffers more nodes, so that no kernel grows too large or has two windows on one node, whose
/// margins can hold only one kind of edge at a time.
void limit_kernels(const Graph& graph, std::vector<bool>& buffered) {
  constexpr std::size_t max_weight = 16;
  std::vector<Load> loads(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* call = std::get_if<Call>(&graph[id].operation);
    if (call == nullptr) {
      continue;
    }
    Load& load = loads[id] = own_load(graph[id], *call);
    for (const Operand& operand : graph[id].operands) {
      const NodeId fused = origin_of(graph, operand.node).node;
      if (operand.window || buffered[fused] || !graph[fused].is<Call>()) {
        continue;
      }
      const Load& more = loads[fused];
      const auto is_shared = [&](NodeId window) { return load.windows.contains(window); };
      if (load.weight + more.weight > max_weight || std::ranges::any_of(more.windows, is_shared)) {
        buffered[fused] = true;
      } else {
        load.weight += more.weight;
        load.windows.insert(more.windows.begin(), more.windows.end());
      }
    }
  }
}

class KernelBuilder {
 public:
  KernelBuilder(const Graph& graph, const std::vector<bool>& buffered, NodeId root,
                std::optional<std::size_t> write)
      : graph_(graph), buffered_(buffered), kernel_{.root = root, .write = write} {}

  Kernel build() && {
    add_term(kernel_.root, {});
    add_reals();
    kernel_.operations_per_px += memory_operations * graph_[kernel_.root].bands;
    return std::move(kernel_);
  }

 private:
  static constexpr double memory_operations = 4;

  std::size_t add_term(NodeId id, graph::Shift offset) {
    const Origin origin = origin_of(graph_, id);
    const Node& node = graph_[origin.node];
    offset = {offset.dx + origin.offset.dx, offset.dy + origin.offset.dy};
    const bool is_target = origin.node == kernel_.root && !kernel_.write;

    Term term{origin.node};
    if (node.is<Call>() && (is_target || !buffered_[origin.node])) {
      add_call(term, offset);
    } else {
      term.source = add_source({origin.node, node.is<graph::Read>()});
      kernel_.operations_per_px += memory_operations * node.bands;
    }
    if (offset.dx != 0 || offset.dy != 0) {
      term.offset = kernel_.integers.size();
      add_integer(offset.dx);
      add_integer(offset.dy);
    }
    kernel_.terms.push_back(std::move(term));
    return kernel_.terms.size() - 1;
  }

  void add_call(Term& term, graph::Shift offset) {
    const Node& node = graph_[term.node];
    for (const Operand& operand : node.operands) {
      term.operands.push_back(operand.window ? add_window(operand.node)
                                             : add_term(operand.node, offset));
    }
    const Call& call = std::get<Call>(node.operation);
    term.first_integer = kernel_.integers.size();
    for (const graph::Argument& argument : call.arguments) {
      if (const auto* integer = std::get_if<graph::LaunchInt>(&argument)) {
        add_integer(integer->value);
      }
    }
    kernel_.operations_per_px += call.cost * std::max(node.bands, 1);
  }

  std::size_t add_window(NodeId node) {
    return add_source({node, !buffered_[node] && !graph_[node].is<graph::Table>()});
  }

  std::size_t add_source(const Source& source) {
    const std::size_t index = std::ranges::find(kernel_.sources, source) - kernel_.sources.begin();
    if (index == kernel_.sources.size()) {
      kernel_.sources.push_back(source);
    }
    return index;
  }

  /// Passes each call's reals at the launch, while the kernel's parameters fit in the 1024 bytes
  /// that every device allows.
  void add_reals() {
    constexpr std::int64_t parameter_bytes = 1024;
    constexpr std::int64_t fixed_bytes = 128;
    constexpr std::int64_t source_bytes = 32;
    const std::int64_t room =
        (parameter_bytes - fixed_bytes - source_bytes * std::ssize(kernel_.sources) -
         std::ssize(kernel_.integers) * std::int64_t{sizeof(std::int32_t)}) /
        std::int64_t{sizeof(double)};
    for (Term& term : kernel_.terms) {
      if (term.source) {
        continue;
      }
      const std::vector<double> reals = reals_of(std::get<Call>(graph_[term.node].operation));
      if (std::ssize(kernel_.reals) + std::ssize(reals) <= room) {
        term.first_real = kernel_.reals.size();
        kernel_.reals.insert(kernel_.reals.end(), reals.begin(), reals.end());
      }
    }
  }

  void add_integer(std::int64_t value) {
    kernel_.integers.push_back(static_cast<std::int32_t>(value));
  }

  const Graph& graph_;
  const std::vector<bool>& buffered_;
  Kernel kernel_;
};

void assign_intermediates(const Graph& graph, Program& program) {
  std::map<NodeId, const Kernel*> last_reader;
  for (const Kernel& kernel : program.kernels) {
    for (const Source& source : kernel.sources) {
      if (!source.stored) {
        last_reader[source.node] = &kernel;
      }
    }
  }
  std::vector<const Kernel*> busy_until;
  for (const Kernel& kernel : program.kernels) {
    if (kernel.write || graph[kernel.root].only_measures()) {
      continue;
    }
    const auto is_free = [&](const Kernel* reader) { return reader < &kernel; };
    const std::size_t intermediate = std::ranges::find_if(busy_until, is_free) - busy_until.begin();
    busy_until.resize(std::max(busy_until.size(), intermediate + 1));
    busy_until[intermediate] = last_reader.at(kernel.root);
    program.intermediate_of[kernel.root] = intermediate;
  }
  program.intermediate_count = busy_until.size();
}

}  // namespace

Program fuse(const Pass& pass, const KernelStyle& style) {
  const std::vector<BufferFormat> formats = choose_formats(pass.graph, style);
  std::vector<bool> buffered = buffered_by_use(pass, formats);
  limit_kernels(pass.graph, buffered);

  Program program;
  for (NodeId id = 0; id < pass.graph.size(); ++id) {
    if (pass.graph[id].is<graph::Read>() || pass.graph[id].is<graph::Table>()) {
      program.uploads.push_back(id);
    }
    if (pass.graph[id].works_transposed()) {
      program.transposed.insert(pass.graph[id].operands.front().node);
    }
    if (buffered[id] && formats[id] == BufferFormat::typed) {
      program.narrow[id] = pass.graph[id].type.sample_type(style.real_type());
    }
    if (buffered[id]) {
      program.kernels.push_back(KernelBuilder(pass.graph, buffered, id, std::nullopt).build());
    }
    for (std::size_t write = 0; write < pass.writes.size(); ++write) {
      if (pass.writes[write].node == id && !pass.writes[write].packing.verbatim) {
        program.kernels.push_back(KernelBuilder(pass.graph, buffered, id, write).build());
      }
    }
  }
  assign_intermediates(pass.graph, program);
  return program;
}

}  // namespace millrace::plan
