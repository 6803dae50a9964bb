#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/blocks.hpp"
#include "core/output_format.hpp"
#include "core/sample_type.hpp"
#include "graph/graph.hpp"

// What is to be done, before anything is known of how.
namespace millrace::plan {

using graph::add_node;
using graph::Graph;
using graph::NodeId;

/// Stores are numbered: a job's inputs, then its outputs, then the inputs' masks, and then any
/// levels, masks of outputs and spools.
using StoreId = std::size_t;

/// The level of an output that shards keep without loss, for a merge to go on from.
struct KeptLevel {
  std::size_t output = 0;
  int level = 0;
};

/// The pixels or the mask of one of the job's inputs.
struct InputLayer {
  std::size_t input = 0;
  bool is_mask = false;
};

/// A level or a mask of one of the job's outputs.
struct OutputLayer {
  std::size_t output = 0;
  Layer layer;
};

/// A raster that passes read or write block by block: a layer of an input or an output, or a spool.
struct Store {
  std::string name;
  BlockLayout layout;
  int bands = 1;
  SampleType type = SampleType::uint8;
  bool is_spool = false;
  Encoder encoder = Encoder::host;
  std::optional<KeptLevel> kept;  ///< Set for a spool that lies in the shards' parts.
  std::optional<InputLayer> input;
  std::optional<OutputLayer> output;

  std::int64_t pixel_bytes() const { return bands * traits(type).bytes; }
  std::int64_t block_bytes() const { return layout.grid.block.area() * pixel_bytes(); }
};

/// How a node's values become samples. kernels/samples.cl applies it.
struct Packing {
  SampleType type = SampleType::uint8;
  double missing = 0;     ///< Stands for nodata.
  bool reserved = false;  ///< No valid result may be `missing`, so it becomes one of the next two.
  double below = 0;
  double above = 0;
  int alpha_band = -1;    ///< This band may hold `missing` though it is reserved, as for opaque.
  bool verbatim = false;  ///< The node only moves stored samples, so their bytes are copied.
};

struct Write {
  NodeId node = 0;
  StoreId store = 0;
  Packing packing;
  int halvings = 0;  ///< The node is this many levels below the pass's size.

  /// Its pixels of one of the pass's chunks.
  Rect share_of(const Rect& chunk) const;
};

/// One walk over images of one size, and their levels. Its first write has that size. Every node of
/// its graph is needed, and no two read one store. With no writes, its last node measures.
struct Pass {
  Graph graph;
  std::vector<Write> writes;

  bool measures() const { return writes.empty(); }
  Size size() const { return (measures() ? graph.back() : graph[writes.front().node]).size; }
  bool writes_to(StoreId store) const;
  /// The least chunk that covers `wanted`, or the image, and parts no pixel of any level.
  Size chunk_for(Size wanted) const;
  /// The least chunk that parts no block of any write, levels included.
  Size whole_blocks(const std::vector<Store>& stores) const;
};

struct Work {
  std::vector<Store> stores;
  std::vector<Pass> passes;  ///< In the order in which they run.
};

NodeId add_shift(Graph& graph, NodeId from, Size size, graph::Shift shift);

/// Whether a user's kernel counts its faults, which are known only at the end of its pass.
bool has_checked_kernel(const Graph& graph);

/// Whether an input or an operation that `node` depends on says which samples are missing. With
/// `counts_nan`, any input of floats does, by its NaNs.
bool knows_missing_samples(const Graph& graph, NodeId node, bool counts_nan);

/// The part of `graph` that `writes` need, or with none, that its last node needs.
Pass extract_pass(const Graph& graph, std::vector<Write> writes);

/// A pass for each measurement that `writes` depend on, or with no writes for every one.
std::vector<Pass> measuring_passes(const Graph& graph, const std::vector<Write>& writes);

/// For each of those, from 0, how many must follow one another before it can begin.
std::vector<int> measuring_rounds(const Graph& graph, const std::vector<Write>& writes);

/// A pass for each size that is written. A write that is halved goes with the one before it.
std::vector<Pass> passes_by_size(const Graph& graph, const std::vector<Write>& writes);

/// The first node at or before `node` that is no shift, and where its pixels lie.
struct Origin {
  NodeId node = 0;
  graph::Shift offset;
};
Origin origin_of(const Graph& graph, NodeId node);

/// The read whose samples `node` merely moves, or null.
const graph::Read* moved_read(const Graph& graph, NodeId node);

}  // namespace millrace::plan
