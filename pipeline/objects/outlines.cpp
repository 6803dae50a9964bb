// Each run has two vertical edges. Its left edge points up and its right edge down. Along the line
// between two rows, the ends of these edges pair up from left to right, which links them into
// rings.
#include "objects/outlines.hpp"

#include <algorithm>
#include <utility>

#include "objects/tile_runs.hpp"

namespace millrace::objects {
namespace {

class OutlineTracer {
 public:
  explicit OutlineTracer(std::span<const RowRun> runs)
      : runs_(runs), polygons_of_runs_(runs.size()), next_edges_(2 * runs.size()) {}

  std::vector<Polygon> trace() {
    for_each_line([this](Row above, Row below) {
      for_each_overlap(below, above, 0, 0, [this](const RowRun& one, const RowRun& other) {
        polygons_of_runs_.join(index_of(one), index_of(other));
      });
    });
    for_each_line([this](Row above, Row below) { link_edges(above, below); });

    // A polygon's first edge lies on its outer ring.
    std::vector<Polygon> polygons;
    std::vector<std::uint32_t> places(runs_.size());
    for (Edge edge = 0; edge < next_edges_.size(); ++edge) {
      if (next_edges_[edge] == traced) {
        continue;
      }
      const std::uint32_t root = polygon_of(edge);
      if (edge == 2 * Edge{root}) {
        places[root] = static_cast<std::uint32_t>(polygons.size());
        polygons.emplace_back();
      }
      polygons[places[root]].push_back(take_ring(edge));
    }
    return polygons;
  }

 private:
  using Row = std::span<const RowRun>;
  /// Twice the index of a run for its left edge, and one more for its right edge.
  using Edge = std::size_t;
  static constexpr Edge traced = SIZE_MAX;

  std::uint32_t index_of(const RowRun& run) const {
    return static_cast<std::uint32_t>(&run - runs_.data());
  }
  static bool is_left(Edge edge) { return edge % 2 == 0; }
  std::int32_t x_of(Edge edge) const {
    return is_left(edge) ? runs_[edge / 2].begin : runs_[edge / 2].end;
  }
  std::uint32_t polygon_of(Edge edge) {
    return polygons_of_runs_.root_of(static_cast<std::uint32_t>(edge / 2));
  }

  /// Visits each line between two rows, of which at least one has runs.
  template <typename Visit>
  void for_each_line(const Visit& visit) const {
    Row above = runs_.first(0);
    for (Row rest = runs_; !rest.empty(); rest = rest.subspan(above.size())) {
      const Row row(rest.begin(), std::ranges::upper_bound(rest, rest.front().y, {}, &RowRun::y));
      if (!above.empty() && above.front().y + 1 < row.front().y) {
        visit(above, row.first(0));
        above = row.first(0);
      }
      visit(std::exchange(above, row), row);
    }
    visit(above, above.last(0));
  }

  /// Where two pixels meet only at a corner, a ring passes from one to the other if they are of one
  /// polygon. Otherwise it would come back to that corner later.
  bool comes_first(Edge upper, Edge lower) {
    if (x_of(upper) != x_of(lower)) {
      return x_of(upper) < x_of(lower);
    }
    return is_left(upper) == (polygon_of(upper) == polygon_of(lower));
  }

  void link_edges(Row above, Row below) {
    Edge upper = 2 * (above.data() - runs_.data());
    Edge lower = 2 * (below.data() - runs_.data());
    const Edge upper_end = upper + 2 * above.size();
    const Edge lower_end = lower + 2 * below.size();
    // Returns the next edge from the left, and whether it points at the line.
    const auto take = [&] {
      const bool is_upper = lower == lower_end || (upper < upper_end && comes_first(upper, lower));
      const Edge edge = is_upper ? upper++ : lower++;
      return std::pair(edge, is_left(edge) != is_upper);
    };
    while (upper < upper_end || lower < lower_end) {
      const auto [one, arrives] = take();
      const Edge other = take().first;
      next_edges_[arrives ? one : other] = arrives ? other : one;
    }
  }

  std::vector<Corner> take_ring(Edge first) {
    std::vector<Corner> ring;
    for (Edge edge = first; next_edges_[edge] != traced;) {
      const Edge next = std::exchange(next_edges_[edge], traced);
      if (x_of(next) != x_of(edge)) {
        const std::int32_t y = runs_[edge / 2].y + (is_left(edge) ? 0 : 1);
        ring.insert(ring.end(), {{x_of(edge), y}, {x_of(next), y}});
      }
      edge = next;
    }
    return ring;
  }

  Row runs_;
  DisjointSets polygons_of_runs_;
  std::vector<Edge> next_edges_;
};

}  // namespace

std::vector<Polygon> trace_outline(std::span<const RowRun> runs) {
  return OutlineTracer(runs).trace();
}

}  // namespace millrace::objects
