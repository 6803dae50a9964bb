#pragma once

#include "stages/expr/formula.hpp"

namespace millrace::stages {

/// Up to this magnitude, a float32 holds every integer.
constexpr double largest_exact_float32 = 1 << 24;

/// Whether an integer operator of the formula, such as `<<` or `//`, may meet an integer that
/// float32 would round. The formula's names must have been looked up.
bool has_wide_integers(const Formula& formula);

}  // namespace millrace::stages
