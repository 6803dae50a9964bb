#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <string_view>

namespace millrace::formats {

struct Decoded {
  enum class Fault { none, corrupt, overlong };

  std::int64_t bytes = 0;  ///< The bytes that were decoded, if there is no fault.
  Fault fault = Fault::none;
};

class Decoder {
 public:
  virtual ~Decoder() = default;

  /// Decodes one block. It may write anywhere in `out`, even past the decoded bytes.
  virtual Decoded decode(std::span<const std::byte> stream, std::span<std::byte> out) = 0;
};

/// Supplies a compressed stream piece by piece.
class Feed {
 public:
  virtual ~Feed() = default;

  /// Returns the next piece, which is valid until the next call and empty at the end.
  virtual std::span<const std::byte> next() = 0;
  virtual bool is_exhausted() const = 0;
};

/// Decodes one strip that is too large to hold, from the Feed that it was made with.
class StreamDecoder {
 public:
  virtual ~StreamDecoder() = default;

  /// Continues where the last call stopped, and fills `out` unless the stream ends first.
  virtual Decoded decode(std::span<std::byte> out) = 0;
  /// Checks the rest of the stream, including its checksum, after the whole strip has been decoded.
  virtual Decoded::Fault finish() {
    std::byte extra{};
    const Decoded rest = decode({&extra, 1});
    return rest.bytes > 0 ? Decoded::Fault::overlong : rest.fault;
  }
};

class Encoder {
 public:
  virtual ~Encoder() = default;

  /// Encodes one block and returns the stream's length. `out` has
  /// Encoding::worst_bytes.
  virtual std::int64_t encode(std::span<const std::byte> data, std::span<std::byte> out) = 0;
};

/// The state of a library's codec, with the function that frees it.
template <typename State, auto Free>
class CodecState {
 public:
  /// Throws std::bad_alloc if the library could not allocate `state`.
  explicit CodecState(State* state) : state_(state, Free) {
    if (state == nullptr) {
      throw std::bad_alloc();
    }
  }
  State* get() const { return state_.get(); }

 private:
  std::unique_ptr<State, decltype(Free)> state_;
};

/// A compression that can be read.
struct Decoding {
  std::string_view name;
  /// No stream decodes to more than this many times its length.
  std::int64_t best_ratio;
  std::int64_t state_bytes;
  bool takes_predictor;
  std::unique_ptr<Decoder> (*make)();
  /// How much of its own output a StreamDecoder must keep, judged by the first 8 bytes of the
  /// stream.
  std::int64_t (*window_bytes)(std::string_view start);
  std::unique_ptr<StreamDecoder> (*make_stream)(Feed& feed);
};

/// A compression that can be written.
struct Encoding {
  std::string_view name;
  std::uint16_t tag_value;
  int default_level;
  int highest_level;  ///< Levels start at 1. A codec without levels has 0 here.
  std::int64_t (*worst_bytes)(std::int64_t data_bytes);
  std::int64_t (*state_bytes)(int level, std::int64_t data_bytes);
  std::unique_ptr<Encoder> (*make)(int level);
};

extern const Decoding deflate_decoding;
extern const Decoding lzw_decoding;
extern const Decoding packbits_decoding;
extern const Decoding zstd_decoding;

extern const Encoding deflate_encoding;
extern const Encoding lzw_encoding;
extern const Encoding zstd_encoding;

}  // namespace millrace::formats
