#include "plan/deflated_writes.hpp"

namespace millrace::plan {

std::vector<DeflatedWrite> deflated_writes(const Pass& pass, const std::vector<Store>& stores,
                                           Size chunk) {
  std::vector<DeflatedWrite> writes;
  for (std::size_t index = 0; index < pass.writes.size(); ++index) {
    const Store& store = stores[pass.writes[index].store];
    const TileFormat format{store.layout.grid.block, store.bands, store.type};
    if (store.encoder != Encoder::host && store.layout.grid.is_whole_blocks(chunk) &&
        can_deflate(format, chunk)) {
      writes.push_back({index, format, store.encoder == Encoder::automatic,
                        chunk.area() * store.pixel_bytes(), deflate_buffers(format, chunk)});
    }
  }
  return writes;
}

}  // namespace millrace::plan
