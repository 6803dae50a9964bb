#include "plan/rings.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "core/units.hpp"
#include "formats/raw_blocks.hpp"
#include "objects/volume.hpp"

namespace millrace::plan {
namespace {

using Use = graph::PlaneRing::Use;

/// `written` is the store through which the ring is filled.
bool reads_ring(const graph::Node& node, StoreId written) {
  return node.plane_window() != nullptr &&
         std::get<graph::Read>(node.operation).store == written + 1;
}

/// How many products read a ring, apart from the ring itself.
std::int64_t count_readers(const Description& description, StoreId written) {
  const auto is_reader = [&](const Write& write) {
    std::vector<Pass> passes = earlier_passes(description.graph, {write}, description.tiles);
    passes.push_back(extract_pass(description.graph, {write}));
    return write.store != written && std::ranges::any_of(passes, [&](const Pass& pass) {
             return std::ranges::any_of(
                 pass.graph, [&](const graph::Node& node) { return reads_ring(node, written); });
           });
  };
  return std::ranges::count_if(description.rings, is_reader) +
         (std::ranges::any_of(description.writes, is_reader) ? 1 : 0);
}

/// Blocks are smaller where many planes are read together, so that a cache can hold several.
Size block_of(const graph::Node& node, std::int64_t deep_pixel_bytes) {
  const auto pixels = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(
      std::clamp<std::int64_t>(4 * mib / deep_pixel_bytes, 16, 131'072))));
  const std::int64_t width = std::max<std::int64_t>(
      std::int64_t{1} << std::bit_width(static_cast<std::uint64_t>(pixels)) / 2, 16);
  return smaller(node.size, {width, pixels / width});
}

/// Whether a volume may be read again after the next one: where times vary faster than slices, or
/// where a stage reads along t or takes its statistics from several volumes.
bool revisits_volumes(const Description& description, const PlaneSeries& input) {
  return input.stride_of('Z') > 1 ||
         std::ranges::any_of(description.graph, [&](const graph::Node& node) {
           const PlaneSpan over =
               node.routine() != nullptr ? node.routine()->counters.over : PlaneSpan{};
           return over.along_t || (input.axes.empty() && over.across_pages) ||
                  (node.plane_window() != nullptr && node.plane_window()->ring->axis == 'T');
         });
}

int round_of_volume(const Description& description, StoreId written) {
  const auto read = std::ranges::find_if(
      description.graph, [&](const graph::Node& node) { return reads_ring(node, written); });
  return measuring_rounds(description.graph, description.writes)
      .at(read - description.graph.begin());
}

/// Describes the tiles that a volume's function takes.
void lay_out_volume(Ring& ring, Size size) {
  const objects::VolumeFunction::Traits& function = ring.ring.function->traits();
  const Grid tiles = objects::summarised_tiles(size);
  ring.result_type = std::exchange(ring.store.type, function.taken_type);
  ring.store.layout = {.grid = tiles,
                       .worker_bytes = tiles.block.area() * function.worker_bytes_per_px,
                       .is_compressed = true};
}

Ring ring_of(const Description& description, std::size_t index, const PlaneSeries& input,
             SampleType real) {
  const Write& write = description.rings[index];
  const graph::Node& source = description.graph[write.node];
  Ring ring{.store_id = write.store, .planes = planes_along(source.axes, input, false)};
  for (const graph::Node& node : description.graph) {
    if (reads_ring(node, write.store)) {
      const SampleType type = std::get<graph::Read>(node.operation).type;
      ring.ring = *node.plane_window()->ring;
      ring.label = node.label;
      ring.most_read_planes = node.plane_window()->most_planes;
      ring.store = {.name = "the planes that " + node.label + " reads",
                    .bands = source.bands,
                    .type = traits(type).is_float && !ring.is_volume() ? real : type,
                    .is_spool = true,
                    .ring = index};
    }
  }
  if (ring.is_volume()) {
    lay_out_volume(ring, source.size);
    return ring;
  }
  const Size block = block_of(source, ring.store.pixel_bytes() * ring.most_read_planes);
  ring.store.layout = formats::RawBlocks::layout({source.size, block}, ring.store.pixel_bytes(),
                                                 formats::RawBlocks::Method::system_calls);
  return ring;
}

}  // namespace

std::int64_t Ring::slot_of(std::int64_t index) const {
  return (ring.use == Use::whole ? index / planes.stride_of(ring.axis) : index) % slots;
}

std::int64_t Ring::device_bytes() const {
  constexpr std::int64_t most_lanes = 16;
  return slots * plane_bytes() + most_lanes * store.pixel_bytes();
}

PlaneSeries planes_along(const graph::StackAxes& axes, PlaneSeries input, bool is_broadcast) {
  const PlaneSeries whole = input;
  // An axis that shrinks goes last, since a series that has lost its axes would be plain pages.
  const bool is_z_first = axes.size_along('Z') > 1;
  for (const char name : {is_z_first ? 'Z' : 'T', is_z_first ? 'T' : 'Z'}) {
    const graph::NodeAxis absent{is_broadcast ? whole.axis(name) : Axis{name}};
    input = input.with(axes.along(name).value_or(absent).axis);
  }
  return input;
}

std::vector<Product> output_products(const Description& description) {
  const auto sizes_of = [&](const Write& write) {
    const graph::StackAxes& axes = description.graph[write.node].axes;
    // A job with no ring has the same planes in every output.
    const auto size_along = [&](char name) {
      return axes.along(name) && !description.rings.empty() ? axes.size_along(name) : 0;
    };
    return std::pair(size_along('T'), size_along('Z'));
  };
  std::vector<Product> products;
  for (const Write& write : description.writes) {
    const auto first = std::ranges::find(description.writes, sizes_of(write), sizes_of);
    products.push_back({false, static_cast<std::size_t>(first - description.writes.begin())});
  }
  return products;
}

bool is_ring_needed(const Description& description, std::size_t ring) {
  const std::vector<bool> needed = needed_at_all(description.graph, description.writes);
  for (NodeId id = 0; id < needed.size(); ++id) {
    if (needed[id] && reads_ring(description.graph[id], description.rings[ring].store)) {
      return true;
    }
  }
  return false;
}

std::vector<Ring> size_rings(const Description& description, const PlaneSeries& input,
                             SampleType real) {
  std::vector<Ring> rings(description.rings.size());
  // How far the later rings make their sources run ahead of the outputs, or lag behind them.
  std::map<char, std::int64_t> later_reach;
  for (std::size_t index = rings.size(); index-- > 0;) {
    Ring& ring = rings[index] = ring_of(description, index, input, real);
    const char axis = ring.ring.axis;
    if (!is_ring_needed(description, index)) {
      continue;
    }
    if (ring.is_volume()) {
      ring.slots = revisits_volumes(description, input) ? ring.planes.count / ring.ring.span : 1;
      ring.round = round_of_volume(description, ring.store_id);
      continue;
    }
    std::int64_t length = ring.ring.span;
    if (ring.ring.use == Use::sliding) {
      length += count_readers(description, ring.store_id) > 1 ? later_reach[axis] : 0;
      later_reach[axis] += ring.ring.span - 1;
    }
    // A plane of each position along a faster axis comes between two neighbours along this one.
    const bool is_interleaved = ring.ring.use != Use::whole &&
                                std::max(input.stride_of(axis), ring.planes.stride_of(axis)) > 1;
    const std::int64_t size = ring.planes.axis(axis).size;
    ring.slots = std::min(length, size) * (is_interleaved ? ring.planes.count / size : 1);
  }
  return rings;
}

std::int64_t make_resident(std::vector<Ring>& rings, std::int64_t room_bytes,
                           std::int64_t max_alloc_bytes) {
  std::int64_t taken_bytes = 0;
  for (Ring& ring : rings) {
    if (ring.slots > 0 && !ring.is_volume() &&
        ring.device_bytes() <= std::min(room_bytes - taken_bytes, max_alloc_bytes)) {
      ring.store.is_resident = ring.store.layout.is_in_place = true;
      taken_bytes += ring.device_bytes();
    }
  }
  return taken_bytes;
}

Description with_rings(Description description, const std::vector<Ring>& rings) {
  for (std::size_t index = 0; index < rings.size(); ++index) {
    const Store& store = rings[index].store;
    Write& write = description.rings[index];
    write.packing = {.type = store.type, .missing = traits(store.type).is_float ? NAN : 0};
    write.is_resident = store.is_resident;
    for (graph::Node& node : description.graph) {
      if (reads_ring(node, write.store) && !node.reads_volume()) {
        std::get<graph::Read>(node.operation).type = store.type;
        std::get<graph::Read>(node.operation).is_resident = store.is_resident;
      }
    }
  }
  return description;
}

Store read_store_of(const Ring& ring) {
  Store store = ring.store;
  if (ring.is_volume()) {
    store.name = "the results of " + ring.label;
    store.bands = 1;
    store.type = ring.result_type;
  }
  store.planes = ring.most_read_planes;
  store.layout.useful_workers = BlockLayout().useful_workers;
  return store;
}

}  // namespace millrace::plan
