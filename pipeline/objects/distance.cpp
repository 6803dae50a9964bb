// The exact Euclidean distance transform, one axis at a time. A tile's summary has a bit for each
// pixel that is not background. Only those pixels have distances in the spool, in raster order.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"
#include "objects/functions.hpp"
#include "objects/lower_envelope.hpp"

namespace millrace::objects {
namespace {

using Word = std::uint64_t;
constexpr std::int64_t word_px = 64;
constexpr std::int64_t word_bytes = sizeof(Word);

/// Stands for a row of background where a column has none.
constexpr std::int32_t no_row = -1;

/// Rows of bits, each of which starts a word.
struct BitMask {
  std::int64_t row_words = 0;
  std::vector<Word> words;

  explicit BitMask(Size size)
      : row_words(divide_up(size.width, word_px)), words(row_words * size.height) {}

  std::span<Word> row(std::int64_t y) { return std::span(words).subspan(y * row_words, row_words); }
  bool has(std::int64_t x, std::int64_t y) const {
    return (words[y * row_words + x / word_px] >> (x % word_px) & 1) != 0;
  }
  std::int64_t count() const {
    return std::transform_reduce(words.begin(), words.end(), std::int64_t{0}, std::plus(),
                                 [](Word word) { return std::popcount(word); });
  }

  /// Calls `visit(begin, end)` for each run of set bits in a row.
  template <typename Visit>
  void for_each_run(std::int64_t y, const Visit& visit) const {
    std::int64_t begin = -1;
    Word carry = 0;
    for (std::int64_t index = 0; index < row_words; ++index) {
      const Word word = words[y * row_words + index];
      for (Word changes = word ^ (word << 1 | carry); changes != 0; changes &= changes - 1) {
        const std::int64_t x = index * word_px + std::countr_zero(changes);
        if (begin < 0) {
          begin = x;
        } else {
          visit(std::exchange(begin, -1), x);
        }
      }
      carry = word >> (word_px - 1);
    }
    if (begin >= 0) {
      visit(begin, row_words * word_px);
    }
  }
};

/// Sets the bit of each pixel whose MaskCode is `least` or more.
BitMask bits_of(const PixelView& tile, MaskCode least) {
  constexpr Word each_byte = 0x0101010101010101;
  constexpr Word gathering = 0x0102040810204080;  // Moves the low bit of each byte to the top byte.
  BitMask mask(tile.rect.size());
  for (std::int64_t y = 0; y < tile.rect.height; ++y) {
    const std::span<Word> row = mask.row(y);
    for (std::int64_t x = 0; x < tile.rect.width; x += word_bytes) {
      Word codes = 0;
      if (x + word_bytes <= tile.rect.width) {
        std::memcpy(&codes, tile.row(y) + x, word_bytes);
      } else {
        std::memcpy(&codes, tile.row(y) + x, tile.rect.width - x);
      }
      const Word flags = (codes >> 1 | (least == MaskCode::missing ? 0 : codes)) & each_byte;
      row[x / word_px] |= (flags * gathering >> (word_px - word_bytes)) << (x % word_px);
    }
  }
  return mask;
}

/// Reads a summary, whose words are the count of set bits, the mask, and any mask of missing
/// pixels.
class MaskSummaries {
 public:
  explicit MaskSummaries(TileSummaries summaries) : summaries_(std::move(summaries)) {}

  const Volume& volume() const { return summaries_.volume; }
  BlobSpool& spool() const { return *summaries_.spool; }

  std::int64_t count(std::int64_t tile) const {
    std::int64_t set_px = 0;
    summaries_.blobs[tile].read(0, std::span(&set_px, 1));
    return set_px;
  }

  BitMask rows(std::int64_t tile, std::int64_t first_row, std::int64_t height) const {
    BitMask mask({volume().rect_of(tile).width, height});
    summaries_.blobs[tile].read(1 + first_row * mask.row_words, std::span(mask.words));
    return mask;
  }
  BitMask whole(std::int64_t tile) const { return rows(tile, 0, volume().rect_of(tile).height); }

  std::optional<BitMask> missing(std::int64_t tile) const {
    const Rect rect = volume().rect_of(tile);
    const std::int64_t mask_words = divide_up(rect.width, word_px) * rect.height;
    return summaries_.blobs[tile].bytes > (1 + mask_words) * word_bytes
               ? std::optional(rows(tile, rect.height, rect.height))
               : std::nullopt;
  }

 private:
  TileSummaries summaries_;
};

/// `Stored` is float for a plane. A volume needs double, to keep the squares between its two
/// sweeps.
template <typename Stored>
class Distances final : public VolumeResult {
 public:
  Distances(TileSummaries summaries, Spacing spacing, double limit, const Workspace& workspace)
      : masks_(std::move(summaries)),
        volume_(masks_.volume()),
        grid_(volume_.grid),
        spacing_(spacing),
        limit_(limit) {
    for (std::int64_t tile = 0; tile < volume_.tile_count(); ++tile) {
      values_.push_back(masks_.spool().allocate(masks_.count(tile) * stored_bytes));
    }
    sweep_slices(workspace);
    if (volume_.depth > 1) {
      sweep_depth(workspace);
    }
  }

  void fill(std::int64_t tile, const PixelView& pixels) const override {
    const BitMask mask = masks_.whole(tile);
    const std::optional<BitMask> missing = masks_.missing(tile);
    const std::vector<Stored> values = values_[tile].template read_all<Stored>();
    auto next = values.begin();
    for (std::int64_t y = 0; y < pixels.rect.height; ++y) {
      const std::span<float> row = pixels.samples<float>(y);
      std::ranges::fill(row, 0.0F);
      mask.for_each_run(y, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t x = begin; x < end; ++x) {
          row[x] = static_cast<float>(*next++);
        }
      });
      if (missing) {
        missing->for_each_run(y, [&](std::int64_t begin, std::int64_t end) {
          std::fill(row.begin() + begin, row.begin() + end, NAN);
        });
      }
    }
  }

 private:
  static constexpr std::int64_t stored_bytes = sizeof(Stored);

  /// For each column of a row of tiles, the nearest row of background above it and below it.
  struct Carries {
    SpooledBlob above;
    SpooledBlob below;
  };

  Stored finished(double squared) const {
    return static_cast<Stored>(std::min(std::sqrt(squared), limit_));
  }

  void sweep_slices(const Workspace& workspace) {
    const std::int64_t strips = volume_.depth * grid_.rows();
    const std::int64_t width = grid_.image.width;
    // Results wait until some rows of a tile can be written together.
    const std::int64_t held_rows =
        std::clamp<std::int64_t>(4 * mib / (width * stored_bytes), 1, grid_.block.height);
    const std::int64_t column_bytes = 2 * divide_up(grid_.block.height, word_bytes) + 16 +
                                      LowerEnvelope::bytes_per_sample + held_rows * stored_bytes;
    const Reservation reservation =
        workspace.reserve({.thread_bytes = round_up(width, word_px) * column_bytes,
                           .tasks = std::max(strips, grid_.columns()),
                           .user = "a row of tiles"});
    BlobSpool spool(workspace.folder);
    std::vector<Carries> carries;
    for (std::int64_t strip = 0; strip < strips; ++strip) {
      const std::int64_t bytes = width * std::int64_t{sizeof(std::int32_t)};
      carries.push_back({spool.allocate(bytes), spool.allocate(bytes)});
    }
    workspace.for_each(reservation, volume_.depth * grid_.columns(), [&](std::int64_t index) {
      for (const bool is_downwards : {true, false}) {
        carry_along(index / grid_.columns(), index % grid_.columns(), is_downwards, carries);
      }
    });
    workspace.for_each(reservation, strips,
                       [&](std::int64_t strip) { sweep_strip(strip, carries[strip], held_rows); });
  }

  /// Goes down or up one column of tiles, and notes the latest background before each.
  void carry_along(std::int64_t z, std::int64_t column, bool is_downwards,
                   const std::vector<Carries>& carries) const {
    std::vector<std::int32_t> latest(grid_.rect(column).width, no_row);
    for (std::int64_t nth = 0; nth < grid_.rows(); ++nth) {
      const std::int64_t row = is_downwards ? nth : grid_.rows() - 1 - nth;
      const std::int64_t tile = volume_.tile_at(z, row, column);
      const Rect rect = volume_.rect_of(tile);
      const Carries& own = carries[z * grid_.rows() + row];
      (is_downwards ? own.above : own.below).write(rect.x, std::span(latest));
      BitMask mask = masks_.whole(tile);
      for (std::int64_t word = 0; word < mask.row_words; ++word) {
        const std::int64_t columns = std::min(word_px, rect.width - word * word_px);
        Word unseen = ~Word{0} >> (word_px - columns);
        for (std::int64_t back = 0; back < rect.height && unseen != 0; ++back) {
          const std::int64_t y = is_downwards ? rect.height - 1 - back : back;
          for (Word found = unseen & ~mask.row(y)[word]; found != 0; found &= found - 1) {
            latest[word * word_px + std::countr_zero(found)] =
                static_cast<std::int32_t>(rect.y + y);
          }
          unseen &= mask.row(y)[word];
        }
      }
    }
  }

  BitMask mask_of_strip(std::int64_t first_tile) const {
    const std::int64_t height = volume_.rect_of(first_tile).height;
    BitMask strip({grid_.image.width, height});
    for (std::int64_t column = 0; column < grid_.columns(); ++column) {
      BitMask tile = masks_.whole(first_tile + column);
      for (std::int64_t y = 0; y < height; ++y) {
        std::ranges::copy(tile.row(y), &strip.row(y)[column * grid_.block.width / word_px]);
      }
    }
    return strip;
  }

  /// The rows of background that lie nearest above and below the present row, in each column.
  struct ColumnGaps {
    const BitMask& mask;
    Rect strip;
    std::vector<std::int32_t> above;
    std::vector<std::int32_t> below_strip;
    /// Once the present row has reached it, this is out of date, and so is `above`.
    std::vector<std::int32_t> below = std::vector<std::int32_t>(above.size(), 0);

    /// The distance along its column of a pixel that is not background. Rows must come in order.
    double distance_px(std::int64_t x, std::int64_t y) {
      if (below[x] != no_row && below[x] <= y) {
        above[x] = y == strip.y ? above[x] : static_cast<std::int32_t>(y - 1);
        std::int64_t next = y + 1;
        while (next < strip.bottom() && mask.has(x, next - strip.y)) {
          ++next;
        }
        below[x] = next < strip.bottom() ? static_cast<std::int32_t>(next) : below_strip[x];
      }
      return std::min(above[x] == no_row ? INFINITY : static_cast<double>(y - above[x]),
                      below[x] == no_row ? INFINITY : static_cast<double>(below[x] - y));
    }
  };

  void sweep_strip(std::int64_t strip, const Carries& carries, std::int64_t held_rows) const {
    const std::int64_t first_tile = strip * grid_.columns();
    const Rect rect = volume_.rect_of(first_tile);
    const BitMask mask = mask_of_strip(first_tile);
    ColumnGaps gaps{mask, rect, carries.above.template read_all<std::int32_t>(),
                    carries.below.template read_all<std::int32_t>()};
    std::vector<double> squares(grid_.image.width);
    LowerEnvelope envelope;
    std::vector<std::vector<Stored>> held(grid_.columns());
    std::ranges::for_each(held, [&](auto& each) { each.reserve(held_rows * grid_.block.width); });
    std::vector<std::int64_t> written(grid_.columns());

    for (std::int64_t y = 0; y < rect.height; ++y) {
      mask.for_each_run(y, [&](std::int64_t begin, std::int64_t end) {
        const std::int64_t left = std::max<std::int64_t>(begin - 1, 0);
        const std::span part =
            std::span(squares).subspan(left, std::min(end + 1, grid_.image.width) - left);
        part.front() = part.back() = 0;
        for (std::int64_t x = begin; x < end; ++x) {
          const double down = gaps.distance_px(x, rect.y + y) * spacing_.y;
          squares[x] = down * down;
        }
        envelope.transform(part, spacing_.x);
        for (std::int64_t x = begin, column = x / grid_.block.width; x < end; ++column) {
          for (; x < std::min(end, (column + 1) * grid_.block.width); ++x) {
            held[column].push_back(volume_.depth > 1 ? static_cast<Stored>(squares[x])
                                                     : finished(squares[x]));
          }
        }
      });
      const bool is_due = (y + 1) % held_rows == 0 || y + 1 == rect.height;
      for (std::int64_t column = 0; is_due && column < grid_.columns(); ++column) {
        values_[first_tile + column].write(written[column], std::span(held[column]));
        written[column] += std::ssize(held[column]);
        held[column].clear();
      }
    }
  }

  void sweep_depth(const Workspace& workspace) const {
    const std::int64_t row_bytes = volume_.depth * (grid_.block.width * (stored_bytes + 1) + 128);
    const std::int64_t rows = std::clamp<std::int64_t>(
        std::min(16 * mib, workspace.budget_bytes / 2) / row_bytes, 1, grid_.block.height);
    const Reservation reservation = workspace.reserve({.thread_bytes = rows * row_bytes,
                                                       .tasks = grid_.count(),
                                                       .user = "a row of a tile in every slice"});
    workspace.for_each(reservation, grid_.count(), [&](std::int64_t tile) {
      const std::int64_t height = grid_.rect(tile).height;
      std::vector<std::int64_t> done(volume_.depth);
      for (std::int64_t y = 0; y < height; y += rows) {
        fail_if_cancelled(workspace.stop);
        sweep_rows_in_depth(tile, y, std::min(rows, height - y), done);
      }
    });
  }

  /// `done` counts the distances of each slice's tile that lie above `first_row`.
  void sweep_rows_in_depth(std::int64_t first_tile, std::int64_t first_row, std::int64_t rows,
                           std::vector<std::int64_t>& done) const {
    struct Slice {
      BitMask mask;
      std::vector<Stored> values;
      std::size_t next = 0;
    };
    std::vector<Slice> slices;
    slices.reserve(volume_.depth);
    for (std::int64_t z = 0; z < volume_.depth; ++z) {
      const std::int64_t tile = first_tile + z * grid_.count();
      Slice& slice = slices.emplace_back(Slice{masks_.rows(tile, first_row, rows)});
      slice.values.resize(slice.mask.count());
      values_[tile].read(done[z], std::span(slice.values));
    }
    LowerEnvelope envelope;
    std::vector<double> line(volume_.depth);
    const std::int64_t width = grid_.rect(first_tile).width;
    for (std::int64_t pixel = 0; pixel < rows * width; ++pixel) {
      const std::int64_t x = pixel % width;
      const std::int64_t y = pixel / width;
      std::ranges::transform(slices, line.begin(), [&](const Slice& slice) {
        return slice.mask.has(x, y) ? slice.values[slice.next] : 0;
      });
      envelope.transform(line, spacing_.z);
      for (std::int64_t z = 0; z < volume_.depth; ++z) {
        if (slices[z].mask.has(x, y)) {
          slices[z].values[slices[z].next++] = finished(line[z]);
        }
      }
    }
    for (std::int64_t z = 0; z < volume_.depth; ++z) {
      values_[first_tile + z * grid_.count()].write(done[z], std::span(slices[z].values));
      done[z] += std::ssize(slices[z].values);
    }
  }

  MaskSummaries masks_;
  const Volume& volume_;
  const Grid& grid_;
  Spacing spacing_;
  double limit_;
  std::vector<SpooledBlob> values_;  ///< For each tile.
};

class Distance final : public VolumeFunction {
 public:
  Distance(Spacing spacing, double limit)
      : VolumeFunction({.worker_bytes_per_px = sizeof(double) + 1}),
        spacing_(spacing),
        limit_(limit) {}

  Bytes summarise(const PixelView& tile) const override {
    const BitMask mask = bits_of(tile, MaskCode::foreground);
    std::vector<Word> words{static_cast<Word>(mask.count())};
    words.insert(words.end(), mask.words.begin(), mask.words.end());
    if (const BitMask missing = bits_of(tile, MaskCode::missing); missing.count() > 0) {
      words.insert(words.end(), missing.words.begin(), missing.words.end());
    }
    const std::span<const std::byte> bytes = std::as_bytes(std::span(words));
    return {bytes.begin(), bytes.end()};
  }

  std::unique_ptr<VolumeResult> conclude(TileSummaries summaries,
                                         const Workspace& workspace) const override {
    const Volume volume = summaries.volume;
    ensure(volume.grid.columns() == 1 || volume.grid.block.width % word_px == 0,
           "each tile of a mask starts a word");
    if (volume.depth > 1) {
      return std::make_unique<Distances<double>>(std::move(summaries), spacing_, limit_, workspace);
    }
    return std::make_unique<Distances<float>>(std::move(summaries), spacing_, limit_, workspace);
  }

 private:
  Spacing spacing_;
  double limit_;
};

}  // namespace

SharedFunction distance_function(Spacing spacing, double limit) {
  return std::make_shared<Distance>(spacing, limit);
}

}  // namespace millrace::objects
