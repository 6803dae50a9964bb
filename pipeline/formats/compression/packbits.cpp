// TIFF's PackBits compression. libtiff's decoder is as fast, but holds the whole stream of a strip
// in memory, and reports nothing when a stream holds too many pixels.

#include <algorithm>

#include "formats/compression/codec.hpp"

namespace millrace::formats {
namespace {

/// A control byte below this value begins literal bytes, and one above it begins a run.
constexpr int no_operation = 128;

int packet_length(int control) {
  return control > no_operation ? 257 - control : control + 1;
}

class PackBitsDecoder final : public Decoder {
 public:
  Decoded decode(std::span<const std::byte> stream, std::span<std::byte> out) override {
    std::int64_t done = 0;
    // A packet has at least two bytes, so a single one at the end is padding.
    while (stream.size() >= 2) {
      const int control = std::to_integer<int>(stream.front());
      stream = stream.subspan(1);
      if (control == no_operation) {
        continue;
      }
      const bool is_run = control > no_operation;
      const int count = packet_length(control);
      if (count > std::ssize(out) - done) {
        return {.fault = Decoded::Fault::overlong};
      }
      if (is_run) {
        std::fill_n(out.data() + done, count, stream.front());
      } else if (count <= std::ssize(stream)) {
        std::copy_n(stream.data(), count, out.data() + done);
      } else {
        return {.fault = Decoded::Fault::corrupt};
      }
      stream = stream.subspan(is_run ? 1 : count);
      done += count;
    }
    return {.bytes = done};
  }
};

class PackBitsStreamDecoder final : public StreamDecoder {
 public:
  explicit PackBitsStreamDecoder(Feed& feed) : feed_(feed) {}

  Decoded decode(std::span<std::byte> out) override {
    std::int64_t done = 0;
    while (done < std::ssize(out) && has_input()) {
      if (left_ == 0) {
        begin_packet();
        continue;
      }
      std::int64_t count = std::min(left_, std::ssize(out) - done);
      if (is_run_) {
        std::fill_n(out.data() + done, count, input_.front());
        input_ = input_.subspan(count == left_ ? 1 : 0);
      } else {
        count = std::min(count, std::ssize(input_));
        std::copy_n(input_.data(), count, out.data() + done);
        input_ = input_.subspan(count);
      }
      left_ -= count;
      done += count;
    }
    return {.bytes = done};
  }

 private:
  bool has_input() {
    if (input_.empty()) {
      input_ = feed_.next();
    }
    return !input_.empty();
  }

  void begin_packet() {
    const int control = std::to_integer<int>(input_.front());
    input_ = input_.subspan(1);
    is_run_ = control > no_operation;
    left_ = control == no_operation ? 0 : packet_length(control);
  }

  Feed& feed_;
  std::span<const std::byte> input_;
  bool is_run_ = false;
  std::int64_t left_ = 0;  ///< The bytes of the current packet that are still to be written.
};

}  // namespace

const Decoding packbits_decoding{
    .name = "packbits",
    .best_ratio = 64,
    .state_bytes = 64,
    .takes_predictor = false,
    .make = []() -> std::unique_ptr<Decoder> { return std::make_unique<PackBitsDecoder>(); },
    .window_bytes = [](std::string_view) -> std::int64_t { return 0; },
    .make_stream = [](Feed& feed) -> std::unique_ptr<StreamDecoder> {
      return std::make_unique<PackBitsStreamDecoder>(feed);
    },
};

}  // namespace millrace::formats
