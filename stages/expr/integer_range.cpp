#include "stages/expr/integer_range.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>
#include <vector>

namespace millrace::stages {
namespace {

bool is_integer_operator(std::string_view function) {
  return function.starts_with("expr_bit") || function.starts_with("expr_shift") ||
         function == "expr_floor_divide" || function == "expr_or_equal";
}

bool gives_0_or_1(std::string_view function) {
  static const std::set<std::string_view> predicates{
      "expr_less",  "expr_less_or_equal", "expr_greater",  "expr_greater_or_equal",
      "expr_equal", "expr_unequal",       "expr_and",      "expr_or",
      "expr_not",   "expr_valid",         "expr_or_equal", "expr_bit"};
  return predicates.contains(function);
}

/// A bound on the magnitude of a call's result, where its operands are integers with these bounds.
double result_bound(std::string_view function, const std::vector<double>& operands) {
  if (gives_0_or_1(function)) {
    return 1;
  }
  const double first = operands.front();
  const double last = operands.back();
  if (function == "expr_add" || function == "expr_subtract" || function == "expr_bit_or" ||
      function == "expr_bit_xor") {
    return first + last;
  }
  if (function == "expr_multiply") {
    return first * last;
  }
  if (function == "expr_power") {
    return std::pow(first, last);
  }
  if (function == "expr_shift_left") {
    return first * std::exp2(last);
  }
  return std::ranges::max(operands) + (function == "expr_bit_not" ? 1 : 0);
}

}  // namespace

bool has_wide_integers(const Formula& formula) {
  std::vector<double> bounds;
  // Whether each term is the result of an integer operator, or is built from one as in (a << 8) +
  // b.
  std::vector<bool> is_integer;
  for (const Term& term : formula) {
    std::vector<double> operands;
    bool has_integer_operand = false;
    for (const std::size_t operand : term.operands) {
      operands.push_back(bounds[operand]);
      has_integer_operand = has_integer_operand || is_integer[operand];
    }
    const double bound = operands.empty() ? term.number : result_bound(term.text, operands);
    const bool must_be_exact =
        is_integer_operator(term.text) ||
        (has_integer_operand &&
         (term.text == "expr_add" || term.text == "expr_subtract" || term.text == "expr_multiply"));
    if (must_be_exact && std::max(bound, std::ranges::max(operands)) > largest_exact_float32) {
      return true;
    }
    bounds.push_back(bound);
    is_integer.push_back(must_be_exact && !gives_0_or_1(term.text));
  }
  return false;
}

}  // namespace millrace::stages
