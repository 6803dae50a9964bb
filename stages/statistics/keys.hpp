#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "graph/context.hpp"

namespace millrace::stages::statistics {

/// An image's samples as whole numbers in the same order, which is what the device counts. Samples
/// that are not all values of an integer type are taken as float32.
class Keys {
 public:
  explicit Keys(const graph::Image& image);

  /// 8, 16 or 32.
  int bits() const { return bits_; }
  /// Every key can have a counter.
  bool are_short() const { return bits_ <= 16; }
  double value_of(std::uint32_t key) const;
  /// What a routine of kernels/statistics.cl starts with: `int bands, int kind, int bits`.
  std::vector<graph::Argument> arguments(std::initializer_list<int> more) const;

 private:
  SampleType type_;
  int bits_;
  int bands_;
};

}  // namespace millrace::stages::statistics
