#include "run/gather.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <span>

#include "core/pixel_view.hpp"
#include "plan/buffers.hpp"

namespace millrace::run {
namespace {

template <typename Real>
void store_plane(std::span<const double> values, Size size, std::int64_t pitch, std::byte* upload) {
  auto* plane = reinterpret_cast<Real*>(upload);
  std::fill_n(plane, pitch * size.height, Real{0});
  for (std::int64_t row = 0; row < size.height; ++row) {
    std::ranges::transform(values.subspan(row * size.width, size.width), plane + row * pitch,
                           [](double value) { return static_cast<Real>(value); });
  }
}

void gather_blocks(const std::vector<Block*>& blocks, const PixelView& target,
                   const plan::Limits& limits) {
  if (limits.unified_memory) {
    for (const Block* block : blocks) {
      copy_overlap(block->pixels, target);
    }
    return;
  }
  // A slot is pinned memory, which is dear, so idle threads help to fill it sooner. Isolation keeps
  // this thread from starting on a long task while it waits for them.
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(std::size_t{0}, blocks.size(), [&](std::size_t index) {
      copy_overlap_nontemporal(blocks[index]->pixels, target);
    });
  });
}

void gather_table(const graph::Table& table, const Rect& rect, const plan::KernelStyle& style,
                  std::span<double> room, std::byte* upload) {
  const std::span<double> values = room.first(rect.area());
  std::ranges::fill(values, 0.0);
  table.fill(rect, values);
  const auto store =
      style.real_bits == 64 && !table.as_floats ? store_plane<double> : store_plane<float>;
  store(values, rect.size(), plan::plane_pitch(rect.width, style), upload);
}

}  // namespace

void gather(const PassSetting& setting, const Slot& slot) {
  const std::vector<graph::NodeId>& uploads = setting.planned.program.uploads;
  for (std::size_t index = 0; index < uploads.size(); ++index) {
    const graph::Node& node = setting.planned.pass.graph[uploads[index]];
    const Rect& rect = slot.chunk.regions.computed[uploads[index]];
    std::byte* upload = slot.station->stream->upload(slot.index, index);
    if (const auto* read = std::get_if<graph::Read>(&node.operation)) {
      const PixelView target =
          PixelView::tight(upload, rect, setting.stores[read->store].pixel_bytes());
      gather_blocks(slot.chunk.blocks.at(read->store), target, slot.station->limits);
    } else {
      gather_table(std::get<graph::Table>(node.operation), rect, slot.station->limits.style,
                   slot.table.values(), upload);
    }
  }
}

}  // namespace millrace::run
