#include "formats/jpeg2000/packet_header.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace millrace::formats::jpeg2000 {
namespace {

/// A count of passes is 1 plus the sum of fields of these widths. A field follows only if the one
/// before it is all ones.
constexpr std::array pass_count_field_bits{1, 1, 2, 5, 7};

}  // namespace

int extra_length_bits(int passes) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(passes))) - 1;
}

bool HeaderBitReader::bit() {
  if (left_bits_ == 0) {
    left_bits_ = byte_ == 0xFF ? 7 : 8;
    byte_ = cursor_.number(1);
  }
  --left_bits_;
  return (byte_ >> left_bits_ & 1) != 0;
}

std::uint32_t HeaderBitReader::bits(int count) {
  std::uint32_t value = 0;
  for (int index = 0; index < count; ++index) {
    value = value << 1 | (bit() ? 1 : 0);
  }
  return value;
}

int HeaderBitReader::pass_count() {
  int passes = 1;
  for (const int width : pass_count_field_bits) {
    const auto field = static_cast<int>(bits(width));
    passes += field;
    if (field != (1 << width) - 1) {
      break;
    }
  }
  return passes;
}

void HeaderBitReader::finish() {
  if (byte_ == 0xFF) {
    cursor_.skip(1);
  }
}

void HeaderBitWriter::bit(bool value) {
  if (left_bits_ == 0) {
    left_bits_ = byte_ == 0xFF ? 7 : 8;
    byte_ = 0;
    bytes_.push_back(0);
  }
  --left_bits_;
  byte_ |= (value ? 1U : 0U) << left_bits_;
  bytes_.back() = static_cast<char>(byte_);
}

void HeaderBitWriter::bits(std::uint64_t value, int count) {
  for (int index = count - 1; index >= 0; --index) {
    bit((value >> index & 1) != 0);
  }
}

void HeaderBitWriter::pass_count(int passes) {
  int rest = passes - 1;
  for (const int width : pass_count_field_bits) {
    const int all_ones = (1 << width) - 1;
    bits(std::min(rest, all_ones), width);
    if (rest < all_ones) {
      break;
    }
    rest -= all_ones;
  }
}

void HeaderBitWriter::finish() {
  if (byte_ == 0xFF) {
    bytes_.push_back(0);
  }
}

TagTree::TagTree(Size leaves) : leaves_(leaves) {
  std::int64_t count = leaves.area();
  while (halved(leaves, height_).area() > 1) {
    ++height_;
    count += halved(leaves, height_).area();
  }
  nodes_.resize(count);
}

template <typename Visit>
void TagTree::descend(std::int64_t x, std::int64_t y, const Visit& visit) {
  std::int64_t first = 0;
  for (int level = height_; level >= 0; --level) {
    const Size size{((leaves_.width - 1) >> level) + 1, ((leaves_.height - 1) >> level) + 1};
    if (!visit(nodes_[first + (y >> level) * size.width + (x >> level)])) {
      return;
    }
    first += size.area();
  }
}

template <typename Bit>
std::optional<int> TagTree::reveal(std::int64_t x, std::int64_t y, int threshold,
                                   const Bit& has_reached) {
  std::uint16_t bound = 0;
  bool is_known = false;
  descend(x, y, [&](Node& node) {
    node.lower_bound = std::max(node.lower_bound, bound);
    while (!node.is_known && node.lower_bound < threshold) {
      node.is_known = has_reached(node);
      if (!node.is_known) {
        ++node.lower_bound;
      }
    }
    bound = node.lower_bound;
    is_known = node.is_known;
    return is_known;
  });
  return is_known ? std::optional<int>(bound) : std::nullopt;
}

std::optional<int> TagTree::read(HeaderBitReader& header, std::int64_t x, std::int64_t y,
                                 int threshold) {
  return reveal(x, y, threshold, [&](const Node&) { return header.bit(); });
}

void TagTree::set(std::int64_t x, std::int64_t y, int value) {
  descend(x, y, [&](Node& node) {
    node.value = std::min(node.value, static_cast<std::uint16_t>(value));
    return true;
  });
}

void TagTree::write(HeaderBitWriter& header, std::int64_t x, std::int64_t y, int threshold) {
  reveal(x, y, threshold, [&](const Node& node) {
    const bool has_reached = node.lower_bound == node.value;
    header.bit(has_reached);
    return has_reached;
  });
}

}  // namespace millrace::formats::jpeg2000
