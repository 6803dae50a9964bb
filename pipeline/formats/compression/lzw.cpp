// TIFF's LZW compression. libtiff's codec is slower, holds the whole stream of a strip in memory,
// and reports nothing when a stream holds too many pixels.

#include <tiff.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "formats/compression/codec.hpp"

namespace millrace::formats {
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
  /// They are recognised by their opening clear code. `more`, if it is not null, supplies the rest
  /// of the stream.
  explicit CodeReader(std::span<const std::byte> stream, Feed* more = nullptr)
      : rest_(stream),
        more_(more),
        old_style_(stream.size() >= 2 && stream[0] == std::byte{0} &&
                   (std::to_integer<int>(stream[1]) & 1) != 0) {}

  /// A stream that just stops reads as if it had an end code.
  std::uint32_t next(std::uint32_t free_code) {
    const int bits = bits_for_code(old_style_ ? free_code : free_code + 1);
    for (; held_bits_ < bits; held_bits_ += 8) {
      if (rest_.empty() && more_ != nullptr) {
        rest_ = more_->next();
      }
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

  bool exhausted() const { return rest_.empty() && (more_ == nullptr || more_->is_exhausted()); }

 private:
  std::span<const std::byte> rest_;
  Feed* more_;
  bool old_style_;
  std::uint32_t held_ = 0;
  int held_bits_ = 0;
};

class LzwDecoder final : public Decoder {
 public:
  Decoded decode(std::span<const std::byte> stream, std::span<std::byte> out) override {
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
      if (done == std::ssize(out) && codes.exhausted()) {
        break;  // Some writers give the end code the wrong width.
      }
      if (previous.length > 0 && free_code < code_count) {
        phrases_[free_code++] = {previous.start, previous.length + 1};
      }
      if (code >= free_code) {
        return {.fault = Decoded::Fault::corrupt};
      }
      previous = {done, code < clear_code ? 1 : phrases_[code].length};
      if (previous.length > std::ssize(out) - done) {
        return {.fault = Decoded::Fault::overlong};
      }
      emit(code, out, done);
      done += previous.length;
    }
    return {.bytes = done};
  }

 private:
  /// The bytes that a code stands for. They have been decoded before, so they are a range of the
  /// output.
  struct Phrase {
    std::int64_t start = 0;
    std::int64_t length = 0;
  };

  void emit(std::uint32_t code, std::span<std::byte> out, std::int64_t done) const {
    std::byte* to = out.data() + done;
    if (code < clear_code) {
      *to = static_cast<std::byte>(code);
      return;
    }
    const auto [start, length] = phrases_[code];
    const std::byte* from = out.data() + start;
    // Most phrases are short, and a copy of a fixed size needs no call.
    constexpr std::int64_t short_bytes = 16;
    if (length <= short_bytes && std::ssize(out) - done >= short_bytes) {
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

/// The streaming decoder cannot look back into its output, so it rebuilds each phrase from the last
/// byte to the first.
class LzwStreamDecoder final : public StreamDecoder {
 public:
  explicit LzwStreamDecoder(Feed& feed) : codes_(feed.next(), &feed) {
    for (std::uint16_t code = 0; code < clear_code; ++code) {
      links_[code] = {0, 1, static_cast<std::byte>(code), static_cast<std::byte>(code)};
    }
  }

  Decoded decode(std::span<std::byte> out) override {
    std::span<std::byte> rest = hand_over_pending(out);
    while (!rest.empty() && !has_ended_) {
      const std::uint32_t code = codes_.next(free_code_);
      if (code == clear_code || code == end_code) {
        has_ended_ = code == end_code;
        free_code_ = first_free_code;
        previous_ = clear_code;
        continue;
      }
      if (!learn(code)) {
        return {.fault = Decoded::Fault::corrupt};
      }
      const std::size_t length = links_[code].length;
      if (length <= rest.size()) {
        spell(code, rest.first(length));
        rest = rest.subspan(length);
      } else {
        pending_ = std::span(spelt_).first(length);
        spell(code, pending_);
        rest = hand_over_pending(rest);
      }
    }
    return {.bytes = std::ssize(out) - std::ssize(rest)};
  }

  Decoded::Fault finish() override {
    if (!pending_.empty()) {
      return Decoded::Fault::overlong;
    }
    const Decoded::Fault fault = StreamDecoder::finish();
    // Some writers give the end code the wrong width.
    return codes_.exhausted() ? Decoded::Fault::none : fault;
  }

 private:
  /// A phrase, stored as an earlier phrase and one more byte.
  struct Link {
    std::uint16_t prefix = 0;
    std::uint16_t length = 0;
    std::byte first{};
    std::byte last{};
  };

  /// Adds the phrase that `code` completes to the table. Returns false if the code is not defined.
  bool learn(std::uint32_t code) {
    if (previous_ != clear_code && free_code_ < code_count) {
      const Link before = links_[previous_];
      const std::byte last = code == free_code_ ? before.first : links_[code].first;
      links_[free_code_++] = {previous_, static_cast<std::uint16_t>(before.length + 1),
                              before.first, last};
    }
    previous_ = static_cast<std::uint16_t>(code);
    return code < free_code_;
  }

  void spell(std::uint32_t code, std::span<std::byte> phrase) const {
    for (std::size_t end = phrase.size(); end > 0; --end) {
      const Link link = links_[code];
      phrase[end - 1] = link.last;
      code = link.prefix;
    }
  }

  /// Copies pending bytes to `out`, and returns the unfilled rest of `out`.
  std::span<std::byte> hand_over_pending(std::span<std::byte> out) {
    const std::size_t count = std::min(pending_.size(), out.size());
    std::copy_n(pending_.begin(), count, out.begin());
    pending_ = pending_.subspan(count);
    return out.subspan(count);
  }

  CodeReader codes_;
  std::array<Link, code_count> links_{};
  std::uint32_t free_code_ = first_free_code;
  std::uint16_t previous_ = clear_code;
  bool has_ended_ = false;
  std::array<std::byte, code_count> spelt_{};
  std::span<std::byte> pending_;  ///< The end of a phrase that did not fit.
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
  std::int64_t encode(std::span<const std::byte> data, std::span<std::byte> out) override {
    CodeWriter codes(out.data());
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
    return codes.finish() - out.data();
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
    .window_bytes = [](std::string_view) -> std::int64_t { return 0; },
    .make_stream = [](Feed& feed) -> std::unique_ptr<StreamDecoder> {
      return std::make_unique<LzwStreamDecoder>(feed);
    },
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

}  // namespace millrace::formats
