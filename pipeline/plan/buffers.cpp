#include "plan/buffers.hpp"

#include <algorithm>
#include <numeric>

namespace millrace::plan {
namespace {

std::int64_t total_of(const std::vector<std::int64_t>& sizes) {
  return std::reduce(sizes.begin(), sizes.end());
}

}  // namespace

std::int64_t plane_pitch(std::int64_t width_px, const KernelStyle& style) {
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
    // Far past every limit, and small enough for sums of them not to overflow.
    constexpr std::int64_t hopeless_samples = std::int64_t{1} << 40;
    const std::int64_t samples =
        std::min(std::min(pixels, hopeless_samples) * pass.graph[node].bands, hopeless_samples);
    return samples * sample_bytes;
  };
  const auto planes_bytes = [&](NodeId node) {
    const Size plane = program.transposed.contains(node) ? held[node].transposed() : held[node];
    return bytes_of(plane_pitch(plane.width, style) * plane.height, node, style.real_bytes());
  };

  for (const NodeId node : program.uploads) {
    if (const auto* read = std::get_if<graph::Read>(&pass.graph[node].operation)) {
      const Size image = pass.graph[node].size;
      const std::int64_t pixels =
          std::min(held[node].width, image.width) * std::min(held[node].height, image.height);
      buffers.uploads.push_back(bytes_of(pixels + style.lanes - 1, node, traits(read->type).bytes));
    } else {
      buffers.uploads.push_back(planes_bytes(node));
      buffers.table_bytes =
          std::max(buffers.table_bytes, bytes_of(held[node].area(), node, sizeof(double)));
    }
  }
  for (const auto& [node, index] : program.intermediate_of) {
    buffers.intermediates[index] = std::max(buffers.intermediates[index], planes_bytes(node));
  }
  for (const Write& write : pass.writes) {
    buffers.downloads.push_back(bytes_of(halved(chunk, write.halvings).area(), write.node,
                                         traits(write.packing.type).bytes));
  }
  return buffers;
}

}  // namespace millrace::plan
