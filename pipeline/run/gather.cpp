#include "run/gather.hpp"

#include <algorithm>
#include <span>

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

void gather_table(const stage::Table& table, const Rect& rect, const plan::KernelStyle& style,
                  std::span<double> room, std::byte* upload) {
  const std::span<double> values = room.first(rect.area());
  std::ranges::fill(values, 0.0);
  table.fill(rect, values);
  const auto store = style.real_bits == 64 ? store_plane<double> : store_plane<float>;
  store(values, rect.size(), plan::plane_pitch(rect.width, style), upload);
}

}  // namespace

void gather(const PassSetting& setting, const Slot& slot) {
  const std::vector<stage::NodeId>& uploads = setting.planned.program.uploads;
  for (std::size_t index = 0; index < uploads.size(); ++index) {
    const stage::Node& node = setting.planned.pass.graph[uploads[index]];
    const Rect& rect = slot.chunk.regions.computed[uploads[index]];
    std::byte* upload = setting.conveyor->upload(slot.index, index);
    if (const auto* read = std::get_if<stage::Read>(&node.operation)) {
      const PixelView target =
          PixelView::tight(upload, rect, setting.stores[read->store].pixel_bytes());
      for (const Block* block : slot.chunk.blocks.at(read->store)) {
        copy_overlap(block->pixels, target);
      }
    } else {
      gather_table(std::get<stage::Table>(node.operation), rect, setting.limits.style,
                   slot.table.values(), upload);
    }
  }
}

}  // namespace millrace::run
