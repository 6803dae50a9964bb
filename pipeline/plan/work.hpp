#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/blocks.hpp"
#include "core/output_format.hpp"
#include "core/sample_type.hpp"
#include "graph/graph.hpp"

// The passes of a job and the stores that they read and write, before any scheduling.
namespace millrace::plan {

using graph::add_node;
using graph::Graph;
using graph::NodeId;

/// Stores are numbered: a job's inputs, then its outputs, then the inputs' masks, then two for each
/// ring and each function of the caller's, and then any levels, masks of outputs and spools. Of
/// each two, passes write the first and read the second.
using StoreId = std::size_t;

/// A level of an output that shards store without loss, from which a merge computes the smaller
/// levels.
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
  CodecChoice encoder = CodecChoice::host;
  CodecChoice decoder = CodecChoice::host;
  std::optional<KeptLevel> kept;  ///< Set for a spool that lies in the shards' parts.
  std::optional<InputLayer> input;
  std::optional<OutputLayer> output;
  std::int64_t cache_bytes = 0;  ///< What a remote input holds, however many readers it has.
  /// Set if each block is a tile for a caller's function. The next store holds its results.
  std::shared_ptr<const graph::TileCall> call;
  /// For a function's results, the width of the swaths in which they are written. Otherwise 0.
  std::int64_t swath_px = 0;
  std::optional<std::size_t> ring;  ///< An index into Plan::rings, for a spool that is one.
  bool is_resident = false;         ///< The ring lies on the device, so the host sees no block.
  std::int64_t planes = 1;          ///< A block that is read of a ring has several, in a row.

  std::int64_t pixel_bytes() const { return bands * traits(type).bytes; }
  std::int64_t block_bytes() const { return layout.grid.block.area() * pixel_bytes() * planes; }
};

/// How a node's values become samples. kernels/samples.cl applies it.
struct Packing {
  SampleType type = SampleType::uint8;
  double missing = 0;  ///< The sample that stands for nodata.
  /// No valid result may be stored as `missing`; it becomes `below` or `above` instead.
  bool reserved = false;
  double below = 0;
  double above = 0;
  /// The band that may hold `missing` even if it is reserved, since that may mean opaque.
  int alpha_band = -1;
  bool verbatim = false;  ///< The node only moves stored samples, so their bytes are copied.
};

struct Write {
  NodeId node = 0;
  StoreId store = 0;
  Packing packing;
  int halvings = 0;          ///< The node is this many levels below the pass's size.
  bool is_resident = false;  ///< The store is a ring on the device, so nothing is downloaded.

  /// The rectangle that this write stores for one chunk of the pass.
  Rect share_of(const Rect& chunk) const;
};

/// What a pass works towards: a plane of a ring, or a plane of the outputs that have the same axes.
struct Product {
  bool is_ring = false;
  std::size_t index = 0;  ///< The index of the ring, or of the first of the outputs.

  bool operator==(const Product&) const = default;
};

/// One traversal, chunk by chunk, of images of one size and of their levels. The first write has
/// that size. Every node of the graph is needed, and no two nodes read the same store. A pass with
/// no writes is a measuring pass, whose last node is a reduction.
struct Pass {
  Graph graph;
  std::vector<Write> writes;
  Product product;
  NodeId reduction = 0;  ///< The last node of a measuring pass, in the job's whole graph.

  bool measures() const { return writes.empty(); }
  Size size() const { return (measures() ? graph.back() : graph[writes.front().node]).size; }
  bool writes_to(StoreId store) const;
  /// Whether the pass computes the tiles for a caller's function, which are then its only write.
  bool feeds_function(const std::vector<Store>& stores) const {
    return !measures() && stores[writes.front().store].call != nullptr;
  }
  /// The smallest chunk that covers `wanted`, or the whole image, and splits no pixel of any level.
  Size chunk_for(Size wanted) const;
  /// The smallest chunk that splits no block of any write, levels included.
  Size whole_blocks(const std::vector<Store>& stores) const;
  /// The same for BlockLayout::files().
  Size whole_files(const std::vector<Store>& stores) const;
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

/// Returns the pass of the nodes that `writes` need or, with no writes, that the last node needs.
Pass extract_pass(const Graph& graph, std::vector<Write> writes);

/// Returns the passes that must run before those of `writes`, in order: one for each reduction that
/// `writes` depend on or, with no writes, for every reduction, and one for each of `tiles` whose
/// function they depend on.
std::vector<Pass> earlier_passes(const Graph& graph, const std::vector<Write>& writes,
                                 const std::vector<Write>& tiles = {});

/// Returns the reductions that `writes` depend on, also by way of rings, or with no writes every
/// reduction. Each has the number of rounds of measuring that must finish before it can begin. The
/// nodes that read volumes are among them, since their summaries are measured too.
std::map<NodeId, int> measuring_rounds(const Graph& graph, const std::vector<Write>& writes);

/// Whether `writes` depend on each node, by any way.
std::vector<bool> needed_at_all(const Graph& graph, const std::vector<Write>& writes);

/// Groups writes into one pass for each size. A write of a reduced level joins the write before it.
std::vector<Pass> passes_by_size(const Graph& graph, const std::vector<Write>& writes);

/// The node whose pixels a chain of shifts moves, and the sum of those shifts.
struct Origin {
  NodeId node = 0;
  graph::Shift offset;
};
Origin origin_of(const Graph& graph, NodeId node);

/// Returns the read whose samples `node` merely moves, or null.
const graph::Read* moved_read(const Graph& graph, NodeId node);

}  // namespace millrace::plan
