// TIFF's LZW. libtiff's coder needs a handle of its own for each thread, and passes over the end
// of a stream that is too long.

#include <tiff.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "io/tiff/codec.hpp"

namespace millrace::io::tiff {
namespace {

constexpr std::uint32_t clear_code = 256;
constexpr std::uint32_t end_code = 257;
constexpr std::uint32_t first_free_code = 258;
constexpr int widest_code_bits = 12;
constexpr std::uint32_t code_count = 1U << widest_code_bits;

int bits_for_code(std::uint32_t code) {
  return std::min(static_cast<int>(std::bit_width(code)), widest_code_bits);
}

class CodeReader {
 public:
  /// Files from before TIFF 6 pack their codes from the low bit, and widen them one code later.
  /// Their opening clear code gives them away.
  explicit CodeReader(std::span<const std::byte> stream)
      : rest_(stream),
        old_style_(stream.size() >= 2 && stream[0] == std::byte{0} &&
                   (std::to_integer<int>(stream[1]) & 1) != 0) {}

  /// A stream that just stops reads as if it had an end code.
  std::uint32_t next(std::uint32_t free_code) {
    const int bits = bits_for_code(old_style_ ? free_code : free_code + 1);
    for (; held_bits_ < bits; held_bits_ += 8) {
      if (rest_.empty()) {
        return end_code;
      }
      const auto byte = std::to_integer<std::uint32_t>(rest_.front());
      rest_ = rest_.subspan(1);
      held_ = old_style_ ? held_ | byte << held_bits_ : held_ << 8 | byte;
    }
    held_bits_ -= bits;
    const std::uint32_t code = old_style_ ? held_ : held_ >> held_bits_;
    if (old_style_) {
      held_ >>= bits;
    }
    return code & ((1U << bits) - 1);
  }

  bool exhausted() const { return rest_.empty(); }

 private:
  std::span<const std::byte> rest_;
  bool old_style_;
  std::uint32_t held_ = 0;
  int held_bits_ = 0;
};

class LzwDecoder final : public Decoder {
 public:
  Decoded decode(std::span<const std::byte> stream, std::span<std::byte> room) override {
    CodeReader codes(stream);
    std::uint32_t free_code = first_free_code;
    Phrase previous;
    std::int64_t done = 0;
    for (std::uint32_t code = 0; (code = codes.next(free_code)) != end_code;) {
      if (code == clear_code) {
        free_code = first_free_code;
        previous = {};
        continue;
      }
      if (done == std::ssize(room) && codes.exhausted()) {
        break;  // Some writers give the end code the wrong width.
      }
      if (previous.length > 0 && free_code < code_count) {
        phrases_[free_code++] = {previous.start, previous.length + 1};
      }
      if (code >= free_code) {
        return {.fault = Decoded::Fault::corrupt};
      }
      previous = {done, code < clear_code ? 1 : phrases_[code].length};
      if (previous.length > std::ssize(room) - done) {
        return {.fault = Decoded::Fault::overlong};
      }
      emit(code, room, done);
      done += previous.length;
    }
    return {.bytes = done};
  }

 private:
  /// What a code stands for has been decoded before, so it is a stretch of the output.
  struct Phrase {
    std::int64_t start = 0;
    std::int64_t length = 0;
  };

  void emit(std::uint32_t code, std::span<std::byte> room, std::int64_t done) const {
    std::byte* to = room.data() + done;
    if (code < clear_code) {
      *to = static_cast<std::byte>(code);
      return;
    }
    const auto [start, length] = phrases_[code];
    const std::byte* from = room.data() + start;
    // Most phrases are short, and a copy of a fixed size needs no call.
    constexpr std::int64_t short_bytes = 16;
    if (length <= short_bytes && std::ssize(room) - done >= short_bytes) {
      std::array<std::byte, short_bytes> bytes;
      std::memcpy(bytes.data(), from, short_bytes);
      std::memcpy(to, bytes.data(), short_bytes);
    } else {
      std::memcpy(to, from, length - 1);
    }
    // The newest phrase ends with the first byte that this call wrote.
    to[length - 1] = from[length - 1];
  }

  std::array<Phrase, code_count> phrases_;
};

/// Packs codes as wide as the reader will expect them.
class CodeWriter {
 public:
  explicit CodeWriter(std::byte* stream) : next_(stream) {}

  void put(std::uint32_t code, std::uint32_t free_code) {
    const int bits = bits_for_code(free_code);
    held_ = held_ << bits | code;
    for (held_bits_ += bits; held_bits_ >= 8; held_bits_ -= 8) {
      *next_++ = static_cast<std::byte>(held_ >> (held_bits_ - 8));
    }
  }

  /// Returns the end of the stream.
  std::byte* finish() {
    if (held_bits_ > 0) {
      *next_++ = static_cast<std::byte>(held_ << (8 - held_bits_));
    }
    return next_;
  }

 private:
  std::byte* next_;
  std::uint32_t held_ = 0;
  int held_bits_ = 0;
};

class LzwEncoder final : public Encoder {
 public:
  std::int64_t encode(std::span<const std::byte> data, std::span<std::byte> room) override {
    CodeWriter codes(room.data());
    std::uint32_t free_code = first_free_code;
    const auto clear = [&] {
      codes.put(clear_code, free_code);
      free_code = first_free_code;
      slots_.fill(0);
    };
    const auto put_phrase = [&](std::uint32_t code) {
      codes.put(code, free_code);
      if (++free_code == code_count - 2) {
        clear();
      }
    };

    clear();
    auto phrase = std::to_integer<std::uint32_t>(data.front());
    for (const std::byte byte : data.subspan(1)) {
      const std::uint32_t key = phrase << 8 | std::to_integer<std::uint32_t>(byte);
      std::uint32_t& slot = slot_for(key);
      if (slot != 0) {
        phrase = slot % code_count;
      } else {
        slot = key * code_count + free_code;
        put_phrase(phrase);
        phrase = std::to_integer<std::uint32_t>(byte);
      }
    }
    put_phrase(phrase);
    codes.put(end_code, free_code);
    return codes.finish() - room.data();
  }

 private:
  static constexpr int slot_bits = 14;

  /// The slot that holds `key`, or the empty one where it belongs.
  std::uint32_t& slot_for(std::uint32_t key) {
    constexpr std::uint32_t golden_ratio = 0x9E3779B1;
    std::size_t index = key * golden_ratio >> (32 - slot_bits);
    while (slots_[index] != 0 && slots_[index] / code_count != key) {
      index = (index + 1) % slots_.size();
    }
    return slots_[index];
  }

  /// A hash table from a phrase's code and one more byte (the high bits) to a code (the low).
  std::array<std::uint32_t, 1U << slot_bits> slots_{};
};

}  // namespace

const Decoding lzw_decoding{
    .name = "lzw",
    .best_ratio = code_count * 8 / widest_code_bits,
    .state_bytes = sizeof(LzwDecoder),
    .takes_predictor = true,
    .make = []() -> std::unique_ptr<Decoder> { return std::make_unique<LzwDecoder>(); },
};

const Encoding lzw_encoding{
    .name = "lzw",
    .tag_value = COMPRESSION_LZW,
    .default_level = 0,
    .highest_level = 0,
    // The widest code for every byte, and the clear and end codes.
    .worst_bytes = [](std::int64_t bytes) { return bytes * 3 / 2 + bytes / 2048 + 16; },
    .state_bytes = [](int, std::int64_t) -> std::int64_t { return sizeof(LzwEncoder); },
    .make = [](int) -> std::unique_ptr<Encoder> { return std::make_unique<LzwEncoder>(); },
};

}  // namespace millrace::io::tiff
