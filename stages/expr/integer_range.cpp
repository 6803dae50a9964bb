#include "stages/expr/integer_range.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <vector>

namespace millrace::stages {
namespace {

bool is_integer_operator(std::string_view function) {
  return function.starts_with("expr_bit") || function.starts_with("expr_shift") ||
         function == "expr_floor_divide" || function == "expr_or_equal";
}

/// A bound on the magnitude of a call's result, where its operands are integers with these bounds.
double result_bound(std::string_view function, const std::vector<double>& operands) {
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
  bool has_integer_operator = false;
  for (const Term& term : formula) {
    std::vector<double> operands(term.operands.size());
    std::ranges::transform(term.operands, operands.begin(),
                           [&](std::size_t operand) { return bounds[operand]; });
    bounds.push_back(operands.empty() ? term.number : result_bound(term.text, operands));
    has_integer_operator = has_integer_operator || is_integer_operator(term.text);
  }
  return has_integer_operator && std::ranges::max(bounds) > largest_exact_float32;
}

}  // namespace millrace::stages
