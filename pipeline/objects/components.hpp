#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "objects/paged_array.hpp"
#include "objects/tile_runs.hpp"
#include "objects/volume.hpp"

namespace millrace::objects {

/// A connected set of a volume's pixels that have one value.
struct Component {
  std::int64_t id = 0;        ///< The id of its first piece, below Components::id_count().
  std::int64_t first_px = 0;  ///< A Volume::index_of().
  std::int64_t area_px = 0;
  double value = 0;
};

/// When a scan in raster order would find two neighbours. At each pixel, it looks at the slice
/// before, at the row above, and then to the left.
struct ScanOrder {
  std::int64_t pixel = INT64_MAX;
  std::int64_t direction = 0;

  auto operator<=>(const ScanOrder&) const = default;
};

/// Joins the pieces of all tiles into components. Its tables are paged, so they may have any size.
class Components {
 public:
  /// The memory that the caller takes for its own work on the components.
  struct CallersNeed {
    std::int64_t record_bytes = 0;  ///< The record of its one make_array().
    std::int64_t thread_bytes = 0;
  };

  /// The summaries begin with packed TileRuns. The object holds a reservation of the workspace, and
  /// both arguments must outlive it.
  Components(const TileSummaries& summaries, int connectivity, const Workspace& workspace,
             CallersNeed need);

  std::int64_t id_count() const { return first_ids_.back(); }

  /// Makes an array with a record for each id.
  template <typename Record>
  PagedArray<Record> make_array() const {
    return {id_count(), cache_share(sizeof(Record)), workspace_.folder};
  }

  /// The component to which a piece belongs.
  Component component_of(std::int64_t id);

  /// Visits the components in the order of their first pixels.
  void for_each_in_raster_order(const std::function<void(const Component&)>& visit);

  using Touch = std::function<void(const Component&, const Component&, ScanOrder)>;
  /// Visits the pairs of components that touch, one at a time and in no order. A pair may be
  /// visited many times, one of which has its earliest ScanOrder.
  void for_each_contact(const Touch& touch);

  /// Visits the tiles on several threads at once. `ids` has the component of each piece.
  void for_each_tile(const std::function<void(std::int64_t tile, const TileRuns& runs,
                                              std::span<const std::int64_t> ids)>& visit);

  /// Returns the image in which each component has a new value, and omitted zeros stay 0.
  std::unique_ptr<VolumeResult> paint(const std::function<double(const Component&)>& value_of,
                                      SampleType type,
                                      std::optional<std::int64_t> object_count = std::nullopt);

 private:
  struct Contact {
    std::uint32_t piece = 0;
    std::uint32_t other_piece = 0;
    ScanOrder order;
  };
  class ContactFinder;
  enum class Contacts { that_join, that_separate };

  std::int64_t cache_share(std::int64_t record_bytes) const;
  void add_pieces(std::int64_t tile);
  void join(std::int64_t one_id, std::int64_t other_id);
  /// Calls `found` with the ids of two pieces, on one thread at a time.
  void find_contacts(Contacts wanted,
                     const std::function<void(std::int64_t, std::int64_t, ScanOrder)>& found);

  const TileSummaries& summaries_;
  const Volume& volume_;
  int connectivity_;
  const Workspace& workspace_;
  CallersNeed callers_need_;
  std::vector<std::int64_t> first_ids_;  ///< For each tile, with one more for the end.
  Reservation reservation_;
  std::mutex mutex_;
  /// A union-find forest, in which Component::id is the parent. Only a root's area is its whole.
  PagedArray<Component> pieces_;
};

}  // namespace millrace::objects
