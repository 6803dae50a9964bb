#include "stages/custom/formula.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"

namespace millrace::stages {
namespace {

constexpr int max_formula_depth = 100;

struct Function {
  std::string_view name;
  std::string_view opencl;
  std::size_t operands = 2;
  bool folds = false;  ///< The function accepts further operands, and folds over them.
};

constexpr std::array<Function, 18> functions{{
    {"where", "expr_where", 3},
    {"min", "expr_min", 2, true},
    {"max", "expr_max", 2, true},
    {"clamp", "expr_clamp", 3},
    {"abs", "fabs", 1},
    {"floor", "floor", 1},
    {"ceil", "ceil", 1},
    {"round", "rint", 1},
    {"sqrt", "sqrt", 1},
    {"exp", "exp", 1},
    {"log", "log", 1},
    {"log10", "log10", 1},
    {"sin", "sin_apart", 1},
    {"cos", "cos_apart", 1},
    {"tan", "tan_apart", 1},
    {"atan2", "atan2", 2},
    {"valid", "expr_valid", 1},
    {"bit", "expr_bit", 2},
}};

// Where one symbol starts another, the longer comes first.
constexpr std::array<Function, 1> or_operators{{{"or", "expr_or"}}};
constexpr std::array<Function, 1> and_operators{{{"and", "expr_and"}}};
constexpr std::array<Function, 6> comparisons{{{"<=", "expr_less_or_equal"},
                                               {">=", "expr_greater_or_equal"},
                                               {"<", "expr_less"},
                                               {">", "expr_greater"},
                                               {"==", "expr_equal"},
                                               {"!=", "expr_unequal"}}};
constexpr std::array<Function, 1> bit_or_operators{{{"|", "expr_bit_or"}}};
constexpr std::array<Function, 1> bit_xor_operators{{{"^", "expr_bit_xor"}}};
constexpr std::array<Function, 1> bit_and_operators{{{"&", "expr_bit_and"}}};
constexpr std::array<Function, 2> shift_operators{
    {{"<<", "expr_shift_left"}, {">>", "expr_shift_right"}}};
constexpr std::array<Function, 2> sum_operators{{{"+", "expr_add"}, {"-", "expr_subtract"}}};
constexpr std::array<Function, 4> product_operators{{{"*", "expr_multiply"},
                                                     {"//", "expr_floor_divide"},
                                                     {"/", "expr_divide"},
                                                     {"%", "expr_remainder"}}};

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_name_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
}

/// Parses by recursive descent, with Python's precedence. Each rule returns the index of its last
/// term.
class FormulaParser {
 public:
  explicit FormulaParser(std::string_view text) : text_(text), rest_(text) {}

  Formula parse() && {
    disjunction();
    if (!rest().empty()) {
      unexpected("an operator");
    }
    return std::move(terms_);
  }

 private:
  using Rule = std::size_t (FormulaParser::*)();

  std::size_t disjunction() { return chain(or_operators, &FormulaParser::conjunction); }
  std::size_t conjunction() { return chain(and_operators, &FormulaParser::negation); }
  std::size_t bit_or() { return chain(bit_or_operators, &FormulaParser::bit_xor); }
  std::size_t bit_xor() { return chain(bit_xor_operators, &FormulaParser::bit_and); }
  std::size_t bit_and() { return chain(bit_and_operators, &FormulaParser::shift); }
  std::size_t shift() { return chain(shift_operators, &FormulaParser::sum); }
  std::size_t sum() { return chain(sum_operators, &FormulaParser::product); }
  std::size_t product() { return chain(product_operators, &FormulaParser::signed_power); }

  std::size_t negation() {
    return take("not") ? call("expr_not", {nested(&FormulaParser::negation)}) : comparison();
  }

  /// Comparisons chain: `a < b < c` means `a < b and b < c`.
  std::size_t comparison() {
    std::size_t left = bit_or();
    std::optional<std::size_t> result;
    const auto require = [&](std::size_t holds) {
      result = result ? call("expr_and", {*result, holds}) : holds;
    };
    while (const Function* compare = take_any(comparisons)) {
      const std::size_t right = bit_or();
      require(call(compare->opencl, {left, right}));
      left = right;
    }
    if (take("not")) {
      expect("in");
      require(call("expr_not", {membership(left)}));
    } else if (take("in")) {
      require(membership(left));
    }
    return result.value_or(left);
  }

  /// Parses a list in square or round brackets, and tests whether `value` equals any of its items.
  std::size_t membership(std::size_t value) {
    const std::string_view close = take("(") ? ")" : "]";
    if (close == "]") {
      expect("[");
    }
    // This is 0, or nodata if the value is.
    std::size_t found = call("expr_less", {value, value});
    while (!take(close)) {
      found = call("expr_or_equal", {found, value, nested(&FormulaParser::disjunction)});
      if (!take(",")) {
        expect(close);
        break;
      }
    }
    return found;
  }

  std::size_t signed_power() {
    if (take("-")) {
      return call("expr_negate", {nested(&FormulaParser::signed_power)});
    }
    if (take("~")) {
      return call("expr_bit_not", {nested(&FormulaParser::signed_power)});
    }
    if (take("+")) {
      return nested(&FormulaParser::signed_power);
    }
    const std::size_t base = atom();
    if (!take("**")) {
      return base;
    }
    const std::size_t exponent = nested(&FormulaParser::signed_power);
    const bool is_square =
        terms_[exponent].kind == Term::Kind::number && terms_[exponent].number == 2;
    return is_square ? call("expr_multiply", {base, base}) : call("expr_power", {base, exponent});
  }

  std::size_t atom() {
    if (take("(")) {
      const std::size_t inner = nested(&FormulaParser::disjunction);
      expect(")");
      return inner;
    }
    for (const auto& [prefix, base] : {std::pair("0x", 16), {"0o", 8}, {"0b", 2}}) {
      if (lower_case(std::string(rest().substr(0, 2))) == prefix) {
        rest_.remove_prefix(2);
        return add({.number = static_cast<double>(
                        number<std::uint32_t>("an integer of up to 32 bits", base))});
      }
    }
    if (!rest().empty() && (is_digit(rest().front()) || rest().front() == '.')) {
      return add({.number = number<double>("a number")});
    }
    const std::string name(word());
    if (name.empty()) {
      unexpected("a number, a name or \"(\"");
    }
    rest_.remove_prefix(name.size());
    if (take("(")) {
      return function_call(name);
    }
    Term term{.kind = Term::Kind::name, .text = name};
    if (take("[")) {
      if (rest().starts_with('"') || rest().starts_with('\'')) {
        term.band_name = quoted();
      } else {
        term.band = number<std::uint16_t>("a band's number, or its name in quotes");
      }
      expect("]");
    }
    return add(term);
  }

  std::size_t function_call(const std::string& name) {
    const auto* function = std::ranges::find(functions, name, &Function::name);
    if (function == functions.end()) {
      std::vector<std::string_view> names;
      std::ranges::transform(functions, std::back_inserter(names), &Function::name);
      fail(ErrorKind::job, "there is no function \"{}\"; there are {}", name,
           fmt::join(names, ", "));
    }
    std::vector<std::size_t> operands{nested(&FormulaParser::disjunction)};
    while (take(",")) {
      if (function->folds && operands.size() == 2) {
        operands = {call(function->opencl, operands)};
      }
      operands.push_back(nested(&FormulaParser::disjunction));
    }
    expect(")");
    if (operands.size() != function->operands) {
      fail(ErrorKind::job, "{} takes {} argument{}, not {}", name, function->operands,
           function->operands == 1 ? "" : "s", operands.size());
    }
    return call(function->opencl, operands);
  }

  std::size_t chain(std::span<const Function> operators, Rule operand) {
    std::size_t left = (this->*operand)();
    while (const Function* found = take_any(operators)) {
      left = call(found->opencl, {left, (this->*operand)()});
    }
    return left;
  }

  std::size_t nested(Rule rule) {
    if (++depth_ > max_formula_depth) {
      fail(ErrorKind::job, "the formula is nested more than {} deep", max_formula_depth);
    }
    const std::size_t result = (this->*rule)();
    --depth_;
    return result;
  }

  std::size_t call(std::string_view function, std::vector<std::size_t> operands) {
    return add(
        {.kind = Term::Kind::call, .text = std::string(function), .operands = std::move(operands)});
  }

  std::size_t add(Term term) {
    if (terms_.size() == max_formula_terms) {
      fail(ErrorKind::job, "the formula has more than {} terms", max_formula_terms);
    }
    terms_.push_back(std::move(term));
    return terms_.size() - 1;
  }

  /// The unparsed text, without its leading spaces.
  std::string_view rest() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_;
  }

  std::string_view word() {
    const std::string_view left = rest();
    return {left.begin(), std::ranges::find_if_not(left, is_name_letter)};
  }

  bool take(std::string_view token) {
    const bool found = is_name_letter(token.front()) ? word() == token : rest().starts_with(token);
    rest_.remove_prefix(found ? token.size() : 0);
    return found;
  }

  const Function* take_any(std::span<const Function> operators) {
    for (const Function& candidate : operators) {
      if (take(candidate.name)) {
        return &candidate;
      }
    }
    return nullptr;
  }

  void expect(std::string_view token) {
    if (!take(token)) {
      unexpected(fmt::format("\"{}\"", token));
    }
  }

  /// Takes a text that ends with the same quotation mark with which it begins.
  std::string quoted() {
    const std::string_view left = rest();
    const std::size_t end = std::min(left.find(left.front(), 1), left.size());
    rest_.remove_prefix(end);
    expect(left.substr(0, 1));
    return std::string(left.substr(1, end - 1));
  }

  /// `base` is an optional argument of std::from_chars.
  template <typename Number, typename... Base>
  Number number(std::string_view expected, Base... base) {
    const std::string_view left = rest();
    Number value{};
    const auto [end, problem] =
        std::from_chars(left.data(), left.data() + left.size(), value, base...);
    if (problem != std::errc()) {
      unexpected(expected);
    }
    rest_.remove_prefix(end - left.data());
    return value;
  }

  [[noreturn]] void unexpected(std::string_view expected) {
    const std::string_view found = rest().substr(0, 20);
    fail(ErrorKind::job, "expected {} at column {} of the formula, but found {}", expected,
         text_.size() - rest_.size() + 1, found.empty() ? "its end" : fmt::format("\"{}\"", found));
  }

  std::string_view text_;
  std::string_view rest_;
  int depth_ = 0;
  Formula terms_;
};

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

/// The least and the greatest result of a function of two whole numbers, if the result is known to
/// be whole. A function that could give a negative zero has none, since no integer type holds that.
std::optional<std::pair<double, double>> whole_limits(std::string_view function, const TermRange& a,
                                                      const TermRange& b) {
  using Limits = std::pair<double, double>;
  const auto excludes_zero = [](const TermRange& x) { return x.lowest > 0 || x.highest < 0; };
  const bool are_natural = a.lowest >= 0 && b.lowest >= 0;
  if (function == "expr_add") {
    return Limits(a.lowest + b.lowest, a.highest + b.highest);
  }
  if (function == "expr_subtract") {
    return Limits(a.lowest - b.highest, a.highest - b.lowest);
  }
  if (function == "expr_min") {
    return Limits(std::min(a.lowest, b.lowest), std::min(a.highest, b.highest));
  }
  if (function == "expr_max") {
    return Limits(std::max(a.lowest, b.lowest), std::max(a.highest, b.highest));
  }
  if (function == "fabs") {
    return Limits(0, std::max(-a.lowest, a.highest));
  }
  if (function == "expr_negate" && excludes_zero(a)) {
    return Limits(-a.highest, -a.lowest);
  }
  if (function == "expr_multiply" && (are_natural || a.lowest > 0 || b.lowest > 0)) {
    return std::minmax(
        {a.lowest * b.lowest, a.lowest * b.highest, a.highest * b.lowest, a.highest * b.highest});
  }
  if (!are_natural) {
    return std::nullopt;
  }
  const std::map<std::string_view, double> highest{
      {"expr_bit", 1},
      {"expr_bit_and", std::min(a.highest, b.highest)},
      {"expr_bit_or", a.highest + b.highest},
      {"expr_bit_xor", a.highest + b.highest},
      {"expr_shift_left", std::max(a.highest, 1.0) * std::exp2(b.highest)},
      {"expr_shift_right", std::floor(a.highest / std::exp2(b.lowest))},
      {"expr_floor_divide", b.lowest > 0 ? std::floor(a.highest / b.lowest) : INFINITY},
      {"expr_remainder", b.lowest > 0 ? b.highest - 1 : INFINITY}};
  const auto found = highest.find(function);
  return found == highest.end() ? std::nullopt : std::optional(Limits(0, found->second));
}

TermRange range_of_call(std::string_view function, const std::vector<TermRange>& operands) {
  const bool may_be_missing = std::ranges::any_of(operands, &TermRange::may_be_missing);
  if (gives_0_or_1(function) && function != "expr_bit") {
    return {true, 0, 1, may_be_missing && function != "expr_valid"};
  }
  if (function == "expr_clamp") {
    return range_of_call("expr_min",
                         {range_of_call("expr_max", {operands[0], operands[1]}), operands[2]});
  }
  if (function == "expr_where") {
    const TermRange& a = operands[1];
    const TermRange& b = operands[2];
    return {a.is_whole && b.is_whole, std::min(a.lowest, b.lowest), std::max(a.highest, b.highest),
            may_be_missing};
  }
  const auto limits = std::ranges::all_of(operands, &TermRange::is_whole)
                          ? whole_limits(function, operands.front(), operands.back())
                          : std::nullopt;
  if (!limits || std::max(-limits->first, limits->second) > largest_exact_float32) {
    return {};
  }
  return {true, limits->first, limits->second, may_be_missing};
}

}  // namespace

Formula parse_formula(std::string_view text) {
  return FormulaParser(text).parse();
}

std::vector<bool> bit_operands(const Formula& formula) {
  std::vector<bool> is_operand(formula.size());
  for (const Term& term : formula) {
    const bool is_bitwise =
        term.text.starts_with("expr_bit") || term.text.starts_with("expr_shift");
    for (const std::size_t operand : term.operands) {
      is_operand[operand] = is_operand[operand] || is_bitwise;
    }
  }
  return is_operand;
}

bool has_wide_integers(const Formula& formula) {
  std::vector<double> bounds;
  // Whether each term is the result of an integer operator, or is built from one, as a sum of a
  // shifted value is.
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

graph::NodeType result_type(const Formula& formula) {
  std::vector<TermRange> ranges;
  for (const Term& term : formula) {
    if (term.kind == Term::Kind::number) {
      const bool is_whole =
          term.number == std::floor(term.number) && term.number <= largest_exact_float32;
      ranges.push_back({is_whole, term.number, term.number, std::isnan(term.number)});
    } else if (term.kind == Term::Kind::name) {
      ranges.push_back(term.range);
    } else {
      std::vector<TermRange> operands;
      std::ranges::transform(term.operands, std::back_inserter(operands),
                             [&](std::size_t operand) { return ranges[operand]; });
      ranges.push_back(range_of_call(term.text, operands));
    }
  }
  const TermRange& result = ranges.back();
  return result.is_whole
             ? graph::NodeType::of_range(result.lowest, result.highest, result.may_be_missing)
             : graph::NodeType{};
}

}  // namespace millrace::stages
