#include "plan/schedule.hpp"

#include <algorithm>
#include <numeric>

namespace millrace::plan {
namespace {

/// Kernels read and write a resident ring itself, but OpenCL has no empty buffer for its slot.
constexpr std::int64_t unused_buffer_bytes = 4;

std::int64_t total_of(const std::vector<std::int64_t>& sizes) {
  return std::reduce(sizes.begin(), sizes.end());
}

}  // namespace

std::int64_t band_pitch(std::int64_t width_px, const KernelStyle& style) {
  // An odd number of cache lines, so that a column does not fall into one set of the cache.
  constexpr std::int64_t line_samples = 16;
  return round_up(width_px + style.lanes - 1, line_samples) | line_samples;
}

std::int64_t Buffers::slot_bytes() const {
  return total_of(uploads) + total_of(downloads);
}

std::int64_t Buffers::intermediate_bytes() const {
  return total_of(intermediates);
}

std::int64_t Buffers::largest_bytes() const {
  std::int64_t largest = 0;
  for (const auto* sizes : {&uploads, &intermediates, &downloads}) {
    for (const std::int64_t bytes : *sizes) {
      largest = std::max(largest, bytes);
    }
  }
  return largest;
}

Buffers size_buffers(const Pass& pass, const Program& program, const std::vector<Size>& held,
                     Size chunk, const KernelStyle& style) {
  Buffers buffers{.intermediates = std::vector<std::int64_t>(program.intermediate_count)};
  const auto bytes_of = [&](std::int64_t pixels, NodeId node, std::int64_t sample_bytes) {
    // This is far beyond every limit, and small enough for sums not to overflow.
    constexpr std::int64_t hopeless_samples = std::int64_t{1} << 40;
    const std::int64_t samples =
        std::min(std::min(pixels, hopeless_samples) * pass.graph[node].bands, hopeless_samples);
    return samples * sample_bytes;
  };
  const auto band_buffers_bytes = [&](NodeId node) {
    const Size stored = program.transposed.contains(node) ? held[node].transposed() : held[node];
    return bytes_of(band_pitch(stored.width, style) * stored.height, node,
                    program.sample_bytes(node, style));
  };

  for (const NodeId node : program.uploads) {
    if (const auto* read = std::get_if<graph::Read>(&pass.graph[node].operation)) {
      const Size image = pass.graph[node].size;
      const std::int64_t pixels = std::min(held[node].width, image.width) *
                                  std::min(held[node].height, image.height) *
                                  (read->planes ? read->planes->most_planes : 1);
      buffers.uploads.push_back(
          read->is_resident ? unused_buffer_bytes
                            : bytes_of(pixels + style.lanes - 1, node, traits(read->type).bytes));
    } else {
      buffers.uploads.push_back(band_buffers_bytes(node));
      buffers.table_bytes =
          std::max(buffers.table_bytes, bytes_of(held[node].area(), node, sizeof(double)));
    }
  }
  for (const auto& [node, index] : program.intermediate_of) {
    buffers.intermediates[index] = std::max(buffers.intermediates[index], band_buffers_bytes(node));
  }
  for (const Write& write : pass.writes) {
    buffers.downloads.push_back(write.is_resident
                                    ? unused_buffer_bytes
                                    : bytes_of(halved(chunk, write.halvings).area(), write.node,
                                               traits(write.packing.type).bytes));
  }
  return buffers;
}

Visit Walk::visit(std::int64_t ordinal, const Rect& region) const {
  const Rect cells = chunks.span(region);
  const std::int64_t swath = (cells.x + ordinal / cells.height) / swath_columns;
  const Rect in_swath =
      intersection(cells, {swath * swath_columns, cells.y, swath_columns, cells.height});
  const std::int64_t ordinal_in_swath = ordinal - (in_swath.x - cells.x) * cells.height;
  const std::int64_t row = in_swath.y + ordinal_in_swath / in_swath.width;
  const std::int64_t column = in_swath.x + ordinal_in_swath % in_swath.width;
  const std::int64_t index = row * chunks.columns() + column;

  Visit visit{intersection(chunks.rect(index), region)};
  if (column + 1 < in_swath.right()) {
    visit.right = intersection(chunks.rect(index + 1), region);
  }
  if (row + 1 < in_swath.bottom()) {
    visit.below = intersection(chunks.rect(index + chunks.columns()), region);
  }
  return visit;
}

std::int64_t Schedule::largest_buffer_bytes() const {
  std::int64_t largest = buffers.largest_bytes();
  for (const EncodedWrite& each : encoded) {
    largest = std::max({largest, each.samples_bytes, std::ranges::max(each.buffers.scratch)});
  }
  for (const DecodedRead& each : decoded) {
    largest = std::max(largest, each.largest_buffer_bytes());
  }
  for (const Launching& each : launchings) {
    largest = std::max({largest, each.arena_bytes, each.counter_bytes});
  }
  return largest;
}

const EncodedWrite* Schedule::find_encoded(std::size_t write) const {
  const auto found = std::ranges::find(encoded, write, &EncodedWrite::write);
  return found == encoded.end() ? nullptr : &*found;
}

const DecodedRead* Schedule::find_decoded(StoreId store) const {
  const auto found = std::ranges::find(decoded, store, &DecodedRead::store);
  return found == decoded.end() ? nullptr : &*found;
}

}  // namespace millrace::plan
