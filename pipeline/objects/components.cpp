#include "objects/components.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <queue>
#include <utility>

namespace millrace::objects {
namespace {

constexpr std::int64_t component_bytes = sizeof(Component);

/// An offset from a row to an earlier one that may hold its neighbours.
struct EarlierRow {
  int dz = 0;
  int dy = 0;

  int axes() const { return std::abs(dz) + std::abs(dy); }
};

/// In the order of ScanOrder::direction. The last is the row itself.
constexpr std::array<EarlierRow, 5> earlier_rows{{{-1, 0}, {-1, -1}, {-1, 1}, {0, -1}, {0, 0}}};

/// An offset from a tile to another.
struct TileStep {
  int slices = 0;
  int rows = 0;
  int columns = 0;

  bool operator==(const TileStep&) const = default;
};

/// The tiles that may hold an earlier neighbour of a tile's pixel, the tile itself included.
std::vector<TileStep> earlier_tiles(int connectivity) {
  std::vector<TileStep> steps;
  for (int slices = -1; slices <= 0; ++slices) {
    for (int rows = -1; rows <= -slices; ++rows) {
      for (int columns = -1; columns <= 1; ++columns) {
        if (std::abs(slices) + std::abs(rows) + std::abs(columns) <= connectivity &&
            (connectivity > 1 || columns < 1)) {
          steps.push_back({slices, rows, columns});
        }
      }
    }
  }
  return steps;
}

std::vector<std::int64_t> first_ids_of(const TileSummaries& summaries) {
  std::vector<std::int64_t> ids{0};
  for (const SpooledBlob& blob : summaries.blobs) {
    ids.push_back(ids.back() + TileRuns::piece_count(blob));
  }
  return ids;
}

class PaintedRuns final : public VolumeResult {
 public:
  PaintedRuns(TileSummaries summaries, std::vector<std::int64_t> first_ids, SpooledBlob values,
              SampleType type, std::optional<std::int64_t> object_count)
      : summaries_(std::move(summaries)),
        first_ids_(std::move(first_ids)),
        values_(values),
        type_(type),
        object_count_(object_count) {}

  void fill(std::int64_t tile, const PixelView& pixels) const override {
    const TileRuns runs = TileRuns::load(summaries_.blobs[tile]);
    std::vector<double> values(runs.pieces.size());
    values_.read(first_ids_[tile], std::span(values));
    with_sample_type(type_, [&]<typename Sample>(Sample) {
      for (std::int64_t y = 0; y < runs.height(); ++y) {
        const std::span<Sample> row = pixels.samples<Sample>(y);
        std::ranges::fill(row, Sample{});
        for (const Run& run : runs.row(y)) {
          std::fill(row.begin() + run.begin, row.begin() + run.end,
                    static_cast<Sample>(values[run.piece]));
        }
      }
    });
  }

  std::optional<std::int64_t> object_count() const override { return object_count_; }

 private:
  TileSummaries summaries_;
  std::vector<std::int64_t> first_ids_;
  SpooledBlob values_;  ///< A double for each piece.
  SampleType type_;
  std::optional<std::int64_t> object_count_;
};

}  // namespace

/// Lists where the pieces of one tile touch those of itself and of earlier tiles.
class Components::ContactFinder {
 public:
  static constexpr std::size_t batch_size = 8192;
  using Deliver = std::function<void(std::int64_t other_tile, std::span<const Contact>)>;

  ContactFinder(const Components& owner, std::int64_t tile, Contacts wanted, Deliver deliver)
      : owner_(owner),
        volume_(owner.volume_),
        tile_(tile),
        rect_(volume_.rect_of(tile)),
        wanted_(wanted),
        deliver_(std::move(deliver)),
        runs_(TileRuns::load(owner.summaries_.blobs[tile])),
        latest_contact_(runs_.pieces.size()) {}

  void search(TileStep step) {
    const Grid& grid = volume_.grid;
    const std::int64_t z = volume_.slice_of(tile_) + step.slices;
    const Rect cell = grid.span(rect_).moved(step.columns, step.rows);
    const bool is_own = step == TileStep{};
    if (z < 0 || !Rect{0, 0, grid.columns(), grid.rows()}.contains(cell) || runs_.runs.empty() ||
        (is_own && wanted_ == Contacts::that_join)) {
      return;
    }
    other_tile_ = volume_.tile_at(z, cell.y, cell.x);
    const TileRuns others = TileRuns::load(owner_.summaries_.blobs[other_tile_]);
    const Rect other_rect = volume_.rect_of(other_tile_);
    for (std::size_t nth = 0; nth < earlier_rows.size(); ++nth) {
      const EarlierRow earlier = earlier_rows[nth];
      if (earlier.dz != step.slices || earlier.axes() > owner_.connectivity_) {
        continue;
      }
      const std::int64_t top = std::max(rect_.y, other_rect.y - earlier.dy);
      const std::int64_t bottom = std::min(rect_.bottom(), other_rect.bottom() - earlier.dy);
      for (std::int64_t y = top; y < bottom; ++y) {
        search_row(y, nth, others, other_rect);
      }
    }
    flush();
  }

 private:
  void search_row(std::int64_t y, std::size_t nth, const TileRuns& others, const Rect& other_rect) {
    const int axes = earlier_rows[nth].axes();
    const std::int64_t shift_px = other_rect.x - rect_.x;
    std::span<const Run> row = runs_.row(y - rect_.y);
    std::span<const Run> other_row = others.row(y + earlier_rows[nth].dy - other_rect.y);
    if (row.empty() || other_row.empty()) {
      return;
    }
    if (shift_px != 0) {
      row = shift_px < 0 ? row.first(1) : row.last(1);
      other_row = shift_px < 0 ? other_row.last(1) : other_row.first(1);
    }
    const int reach_px = axes < owner_.connectivity_ ? 1 : 0;
    const std::int64_t row_start = volume_.index_of(volume_.slice_of(tile_), y, rect_.x);
    for_each_overlap(row, other_row, shift_px, reach_px, [&](const Run& run, const Run& other) {
      const std::int64_t begin = other.begin + shift_px;
      const std::int64_t end = other.end + shift_px;
      const bool joins =
          is_same_value(runs_.pieces[run.piece].value, others.pieces[other.piece].value);
      if (joins != (wanted_ == Contacts::that_join) || (axes == 0 && end != run.begin)) {
        return;
      }
      // In each row, the scan looks straight ahead, then to the left, and then to the right.
      const std::int64_t x = std::max<std::int64_t>(run.begin, begin - reach_px);
      const int side = x < begin ? 2 : static_cast<int>(x >= end);
      add({run.piece, other.piece, {row_start + x, static_cast<std::int64_t>(3 * nth + side)}});
    });
  }

  /// Two pieces usually touch in many rows in succession, which count as one contact.
  void add(const Contact& contact) {
    std::uint16_t& latest = latest_contact_[contact.piece];
    if (latest < batch_.size() && batch_[latest].piece == contact.piece &&
        batch_[latest].other_piece == contact.other_piece) {
      batch_[latest].order = std::min(batch_[latest].order, contact.order);
      return;
    }
    latest = static_cast<std::uint16_t>(batch_.size());
    batch_.push_back(contact);
    if (batch_.size() == batch_size) {
      flush();
    }
  }

  void flush() {
    deliver_(other_tile_, batch_);
    batch_.clear();
  }

  const Components& owner_;
  const Volume& volume_;
  std::int64_t tile_;
  Rect rect_;
  Contacts wanted_;
  Deliver deliver_;
  TileRuns runs_;
  std::int64_t other_tile_ = 0;
  std::vector<Contact> batch_;
  std::vector<std::uint16_t> latest_contact_;  ///< For each piece, an index into `batch_`.
};

Components::Components(const TileSummaries& summaries, int connectivity, const Workspace& workspace,
                       CallersNeed need)
    : summaries_(summaries),
      volume_(summaries.volume),
      connectivity_(connectivity),
      workspace_(workspace),
      callers_need_(need),
      first_ids_(first_ids_of(summaries)),
      // A thread holds two tiles, the blob of one, and a batch of contacts.
      reservation_(workspace.reserve(
          {.thread_bytes = 4 * summaries.largest_bytes() + need.thread_bytes +
                           std::int64_t{ContactFinder::batch_size * sizeof(Contact)},
           .tasks = volume_.tile_count(),
           .shared_bytes = 2 * PagedArray<Component>::least_bytes(id_count()),
           .cache_bytes = id_count() * (component_bytes + need.record_bytes)})),
      pieces_(id_count(), cache_share(component_bytes), workspace.folder) {
  workspace_.for_each(reservation_, volume_.tile_count(),
                      [this](std::int64_t tile) { add_pieces(tile); });
  find_contacts(Contacts::that_join,
                [this](std::int64_t one, std::int64_t other, ScanOrder) { join(one, other); });
}

std::int64_t Components::cache_share(std::int64_t record_bytes) const {
  return reservation_.cache_bytes / (component_bytes + callers_need_.record_bytes) * record_bytes;
}

void Components::add_pieces(std::int64_t tile) {
  std::int64_t id = first_ids_[tile];
  std::vector<Piece> pieces;
  SpooledBlob start = summaries_.blobs[tile];
  start.bytes = std::int64_t{sizeof(std::int64_t)} +
                (first_ids_[tile + 1] - id) * std::int64_t{sizeof(Piece)};
  unpack_arrays(start.read_all(), pieces);
  const Rect rect = volume_.rect_of(tile);
  const std::int64_t z = volume_.slice_of(tile);
  const std::scoped_lock lock(mutex_);
  for (const Piece& piece : pieces) {
    pieces_.set(id, {id, volume_.index_of(z, rect.y + piece.first_y, rect.x + piece.first_x),
                     piece.area_px, piece.value});
    ++id;
  }
}

Component Components::component_of(std::int64_t id) {
  Component piece = pieces_.get(id);
  while (piece.id != id) {
    const Component parent = pieces_.get(piece.id);
    if (parent.id == piece.id) {
      return parent;
    }
    piece.id = parent.id;  // This halves the path.
    pieces_.set(id, piece);
    id = piece.id;
    piece = pieces_.get(id);
  }
  return piece;
}

void Components::join(std::int64_t one_id, std::int64_t other_id) {
  Component first = component_of(one_id);
  Component second = component_of(other_id);
  if (first.id == second.id) {
    return;
  }
  if (second.first_px < first.first_px) {
    std::swap(first, second);
  }
  first.area_px += second.area_px;
  pieces_.set(first.id, first);
  const std::int64_t second_id = std::exchange(second.id, first.id);
  pieces_.set(second_id, second);
}

void Components::find_contacts(
    Contacts wanted, const std::function<void(std::int64_t, std::int64_t, ScanOrder)>& found) {
  const std::vector<TileStep> steps = earlier_tiles(connectivity_);
  workspace_.for_each(reservation_, volume_.tile_count(), [&](std::int64_t tile) {
    const auto deliver = [&](std::int64_t other_tile, std::span<const Contact> contacts) {
      const std::scoped_lock lock(mutex_);
      for (const Contact& contact : contacts) {
        found(first_ids_[tile] + contact.piece, first_ids_[other_tile] + contact.other_piece,
              contact.order);
      }
    };
    ContactFinder finder(*this, tile, wanted, deliver);
    for (const TileStep step : steps) {
      finder.search(step);
    }
  });
}

void Components::for_each_contact(const Touch& touch) {
  find_contacts(Contacts::that_separate,
                [&](std::int64_t one, std::int64_t other, ScanOrder order) {
                  touch(component_of(one), component_of(other), order);
                });
}

void Components::for_each_in_raster_order(const std::function<void(const Component&)>& visit) {
  // The pieces of each tile are in order, so those of a row of tiles need only be merged.
  struct Next {
    Component root;
    std::int64_t end_id = 0;

    bool operator<(const Next& other) const { return root.first_px > other.root.first_px; }
  };
  std::priority_queue<Next> queue;
  const auto push_first_root = [&](std::int64_t id, std::int64_t end_id) {
    for (; id < end_id; ++id) {
      if (const Component piece = pieces_.get(id); piece.id == id) {
        queue.push({piece, end_id});
        return;
      }
    }
  };
  for (std::int64_t tile = 0; tile < volume_.tile_count(); ++tile) {
    fail_if_cancelled(workspace_.stop);
    push_first_root(first_ids_[tile], first_ids_[tile + 1]);
    while ((tile + 1) % volume_.grid.columns() == 0 && !queue.empty()) {
      const Next next = queue.top();
      queue.pop();
      visit(next.root);
      push_first_root(next.root.id + 1, next.end_id);
    }
  }
}

void Components::for_each_tile(const std::function<void(std::int64_t, const TileRuns&,
                                                        std::span<const std::int64_t>)>& visit) {
  workspace_.for_each(reservation_, volume_.tile_count(), [&](std::int64_t tile) {
    const TileRuns runs = TileRuns::load(summaries_.blobs[tile]);
    std::vector<std::int64_t> ids;
    {
      const std::scoped_lock lock(mutex_);
      for (std::int64_t id = first_ids_[tile]; id < first_ids_[tile + 1]; ++id) {
        ids.push_back(component_of(id).id);
      }
    }
    visit(tile, runs, ids);
  });
}

std::unique_ptr<VolumeResult> Components::paint(
    const std::function<double(const Component&)>& value_of, SampleType type,
    std::optional<std::int64_t> object_count) {
  constexpr std::int64_t batch_size = 16'384;
  const SpooledBlob all = summaries_.spool->allocate(id_count() * std::int64_t{sizeof(double)});
  std::vector<double> values;
  for (std::int64_t first = 0; first < id_count(); first += batch_size) {
    fail_if_cancelled(workspace_.stop);
    values.clear();
    for (std::int64_t id = first; id < std::min(first + batch_size, id_count()); ++id) {
      values.push_back(value_of(component_of(id)));
    }
    all.write(first, std::span(values));
  }
  return std::make_unique<PaintedRuns>(summaries_, first_ids_, all, type, object_count);
}

}  // namespace millrace::objects
