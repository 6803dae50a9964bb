#include "plan/deflated_writes.hpp"

namespace millrace::plan {

std::vector<DeflatedWrite> deflated_writes(const Pass& pass, const std::vector<Store>& stores,
                                           Size chunk) {
  std::vector<DeflatedWrite> writes;
  for (std::size_t index = 0; index < pass.writes.size(); ++index) {
    const Store& store = stores[pass.writes[index].store];
    const int halvings = pass.writes[index].halvings;
    const Size share = halved(chunk, halvings);
    const TileFormat format{store.layout.grid.block, store.bands, store.type};
    if (store.encoder != Encoder::host && store.layout.grid.is_whole_blocks(share) &&
        can_deflate(format, share)) {
      writes.push_back({index, halvings, format, store.encoder == Encoder::automatic,
                        share.area() * store.pixel_bytes(), deflate_buffers(format, share)});
    }
  }
  return writes;
}

}  // namespace millrace::plan
