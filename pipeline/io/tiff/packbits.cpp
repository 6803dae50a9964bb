#include <algorithm>

#include "io/tiff/codec.hpp"

namespace millrace::io::tiff {
namespace {

class PackBitsDecoder final : public Decoder {
 public:
  Decoded decode(std::span<const std::byte> stream, std::span<std::byte> room) override {
    constexpr int no_operation = 128;
    std::int64_t done = 0;
    // A packet has at least two bytes, so a single one at the end is padding.
    while (stream.size() >= 2) {
      const int control = std::to_integer<int>(stream.front());
      stream = stream.subspan(1);
      if (control == no_operation) {
        continue;
      }
      const bool is_run = control > no_operation;
      const int count = is_run ? 257 - control : control + 1;
      if (count > std::ssize(room) - done) {
        return {.fault = Decoded::Fault::overlong};
      }
      if (is_run) {
        std::fill_n(room.data() + done, count, stream.front());
      } else if (count <= std::ssize(stream)) {
        std::copy_n(stream.data(), count, room.data() + done);
      } else {
        return {.fault = Decoded::Fault::corrupt};
      }
      stream = stream.subspan(is_run ? 1 : count);
      done += count;
    }
    return {.bytes = done};
  }
};

}  // namespace

const Decoding packbits_decoding{
    .name = "packbits",
    .best_ratio = 64,
    .state_bytes = 64,
    .takes_predictor = false,
    .make = []() -> std::unique_ptr<Decoder> { return std::make_unique<PackBitsDecoder>(); },
};

}  // namespace millrace::io::tiff
