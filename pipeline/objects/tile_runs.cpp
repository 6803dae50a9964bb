#include "objects/tile_runs.hpp"

#include <numeric>

namespace millrace::objects {

DisjointSets::DisjointSets(std::size_t count) : parents_(count) {
  std::iota(parents_.begin(), parents_.end(), 0U);
}

TileRuns TileRuns::of(const PixelView& tile, SampleType type, Zeros zeros, int connectivity) {
  // Until the pieces are numbered, Run::piece is the run's own index.
  TileRuns found;
  std::vector<double> values;
  const auto add_run = [&](std::size_t begin, std::size_t end, double value) {
    if (value != 0 || zeros == Zeros::kept) {
      found.runs.push_back({static_cast<std::uint16_t>(begin), static_cast<std::uint16_t>(end),
                            static_cast<std::uint32_t>(values.size())});
      values.push_back(value);
    }
  };
  with_sample_type(type, [&]<typename Sample>(Sample) {
    for (std::int64_t y = 0; y < tile.rect.height; ++y) {
      for_each_run<Sample>(tile.samples<Sample>(y), add_run);
      found.row_starts.push_back(static_cast<std::uint32_t>(values.size()));
    }
  });

  DisjointSets sets(values.size());
  for (std::int64_t y = 1; y < found.height(); ++y) {
    for_each_overlap(found.row(y), found.row(y - 1), 0, connectivity > 1 ? 1 : 0,
                     [&](const Run& run, const Run& above) {
                       if (is_same_value(values[run.piece], values[above.piece])) {
                         sets.join(run.piece, above.piece);
                       }
                     });
  }

  for (std::int64_t y = 0; y < found.height(); ++y) {
    for (std::uint32_t index = found.row_starts[y]; index < found.row_starts[y + 1]; ++index) {
      Run& run = found.runs[index];
      if (const std::uint32_t root = sets.root_of(index); root == index) {
        run.piece = static_cast<std::uint32_t>(found.pieces.size());
        found.pieces.push_back({values[index], 0, run.begin, static_cast<std::uint16_t>(y)});
      } else {
        run.piece = found.runs[root].piece;
      }
      found.pieces[run.piece].area_px += run.end - run.begin;
    }
  }
  return found;
}

TileRuns TileRuns::load(const SpooledBlob& blob) {
  TileRuns loaded;
  unpack_arrays(blob.read_all(), loaded.pieces, loaded.runs, loaded.row_starts);
  return loaded;
}

std::int64_t TileRuns::piece_count(const SpooledBlob& blob) {
  std::int64_t count = 0;
  blob.read(0, std::span(&count, 1));
  return count;
}

}  // namespace millrace::objects
