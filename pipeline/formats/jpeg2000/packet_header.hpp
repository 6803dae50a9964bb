#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>
#include "core/geometry.hpp"
#include "formats/jpeg2000/scattered_bytes.hpp"

// The codes of which a packet header is made (T.800, B.10). Its bits run from the highest of each
// byte down, and a byte that follows 0xFF has only seven, so that no marker can appear.
namespace millrace::formats::jpeg2000 {

/// The bits in which a code-block's first length is stated, unless the header adds some.
constexpr int initial_length_bits = 3;

/// The bits that the length of a codeword segment gains for holding `passes` coding passes.
int extra_length_bits(int passes);

class HeaderBitReader {
 public:
  explicit HeaderBitReader(Cursor& cursor) : cursor_(cursor) {}

  bool bit();
  std::uint32_t bits(int count);
  int pass_count();
  /// Leaves the cursor behind the header.
  void finish();

 private:
  Cursor& cursor_;
  std::int64_t byte_ = 0;
  int left_bits_ = 0;
};

class HeaderBitWriter {
 public:
  /// Appends to `bytes`.
  explicit HeaderBitWriter(std::string& bytes) : bytes_(bytes) {}

  void bit(bool value);
  void bits(std::uint64_t value, int count);
  void pass_count(int passes);
  void finish();

 private:
  std::string& bytes_;
  unsigned byte_ = 0;
  int left_bits_ = 0;
};

/// Codes a number for each code-block of a precinct's subband, as a quadtree of minima. A number is
/// revealed step by step, each time only as far as a threshold.
class TagTree {
 public:
  explicit TagTree(Size leaves);

  /// Returns the number of a leaf if it is below `threshold`, which is at most 65,535.
  std::optional<int> read(HeaderBitReader& header, std::int64_t x, std::int64_t y, int threshold);

  /// Sets a leaf, before any is written. A leaf that is not set is above every threshold.
  void set(std::int64_t x, std::int64_t y, int value);
  void write(HeaderBitWriter& header, std::int64_t x, std::int64_t y, int threshold);

 private:
  struct Node {
    std::uint16_t value = UINT16_MAX;  ///< Only a writer knows it.
    std::uint16_t lower_bound = 0;
    bool is_known = false;  ///< The lower bound is the value.
  };

  /// Calls `visit` with each node from the root to a leaf, for as long as it returns true.
  template <typename Visit>
  void descend(std::int64_t x, std::int64_t y, const Visit& visit);

  /// Raises lower bounds along the path to a leaf. `has_reached` gives the next bit for a node.
  template <typename Bit>
  std::optional<int> reveal(std::int64_t x, std::int64_t y, int threshold, const Bit& has_reached);

  Size leaves_;
  int height_ = 0;
  std::vector<Node> nodes_;  ///< From the root down, and row by row.
};

}  // namespace millrace::formats::jpeg2000
