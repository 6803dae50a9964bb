#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"

namespace millrace::stages {

/// The limit for all the formulas of one stage, whose instructions are uploaded with every chunk.
constexpr std::size_t max_formula_terms = 100'000;

/// What is known of the values of one term of a formula.
struct TermRange {
  bool is_whole = false;  ///< Every valid value is a whole number between the next two.
  double lowest = 0;
  double highest = 0;
  bool may_be_missing = true;
};

/// One operation or operand of a formula.
struct Term {
  enum class Kind { number, name, call };
  Kind kind = Kind::number;
  /// A number's value, or the largest magnitude of a name that has been looked up.
  double number = 0;
  /// A call's OpenCL function, which is always from our own table. A name is as the user wrote it,
  /// until the stage looks it up and puts an OpenCL expression in its place.
  std::string text;
  std::optional<int> band;               ///< The 2 of `v[2]`.
  std::optional<std::string> band_name;  ///< The DAPI of `v["DAPI"]`.
  std::vector<std::size_t> operands;     ///< Earlier terms.
  TermRange range;                       ///< Set for a name when it is looked up.
};

/// Terms in the order of evaluation. The last is the result.
using Formula = std::vector<Term>;

/// Throws ErrorKind::job with the column of a mistake. It does not look names up.
Formula parse_formula(std::string_view text);

/// For each term, whether it is an operand of a bitwise operator or a shift.
std::vector<bool> bit_operands(const Formula& formula);

/// Up to this magnitude, a float32 holds every integer.
constexpr double largest_exact_float32 = 1 << 24;

/// Whether an integer operator of the formula, such as `<<` or `//`, may meet an integer that
/// float32 would round. The formula's names must have been looked up.
bool has_wide_integers(const Formula& formula);

/// The type of the formula's values. Its names must have been looked up.
graph::NodeType result_type(const Formula& formula);

}  // namespace millrace::stages
