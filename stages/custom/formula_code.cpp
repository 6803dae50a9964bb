#include "stages/custom/formula_code.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace millrace::stages {
namespace {

using namespace graph;

// Code is measured in units of one arithmetic operator. Larger formulas than this are interpreted.
constexpr int most_compiled_size = 2000;
/// The limits up to which the loop over bands is unrolled.
constexpr int most_unrolled_size = 250;
constexpr std::size_t most_unrolled_terms = 16;

int code_size(const Term& term) {
  if (term.text.starts_with("expr_bit") || term.text.starts_with("expr_shift")) {
    return 15;
  }
  static const std::map<std::string_view, int> sizes{{"sin_apart", 120},
                                                     {"cos_apart", 120},
                                                     {"tan_apart", 120},
                                                     {"expr_power", 80},
                                                     {"atan2", 80},
                                                     {"exp", 40},
                                                     {"log", 40},
                                                     {"log10", 40},
                                                     {"expr_remainder", 20},
                                                     {"expr_floor_divide", 20}};
  const auto found = sizes.find(term.text);
  return found == sizes.end() ? 1 : found->second;
}

/// Whether the term can be nodata where all that it reads is valid.
bool can_be_undefined(const Term& term, const Formula& formula) {
  if (term.text == "expr_divide" || term.text == "expr_floor_divide" ||
      term.text == "expr_remainder") {
    return formula[term.operands.back()].kind != Term::Kind::number;
  }
  return term.text == "NODATA" || term.text == "sqrt" || term.text == "log" || term.text == "log10";
}

/// The statements of a function, and the numbers that they read from `numbers`.
struct FormulaCode {
  std::string body;
  std::vector<double> numbers;
};

std::string compiled_term(const Term& term, std::vector<double>& numbers) {
  if (term.kind == Term::Kind::number) {
    numbers.push_back(term.number);
    return fmt::format("numbers[{}]", numbers.size() - 1);
  }
  if (term.kind == Term::Kind::call) {
    return fmt::format("{}(term_{})", term.text, fmt::join(term.operands, ", term_"));
  }
  return term.band ? fmt::format("{}[{}]", term.text, *term.band) : term.text;
}

FormulaCode compiled_code(const std::vector<Formula>& formulas, bool unrolls) {
  // OpenCL has no empty arrays.
  FormulaCode code{.numbers = {0}};
  for (std::size_t band = 0; band < formulas.size(); ++band) {
    const Formula& formula = formulas[band];
    if (formulas.size() > 1) {
      code.body += fmt::format("  {{\n    const int band = {};\n", band);
    } else {
      code.body +=
          unrolls ? "  FOR_BANDS(bands) {\n" : "  for (int band = 0; band < bands; band++) {\n";
    }
    for (std::size_t index = 0; index < formula.size(); ++index) {
      code.body += fmt::format("    const vreal term_{} = {};\n", index,
                               compiled_term(formula[index], code.numbers));
    }
    code.body += fmt::format("    out[band] = term_{};\n  }}\n", formula.size() - 1);
  }
  return code;
}

/// Writes formulas as instructions, and a loop that has one case for each operation in use.
///
/// An instruction is an operation's number, the slot that takes its result, and three arguments,
/// which are slots, a band or a constant. A slot is used again once its value has been read.
class InterpreterWriter {
 public:
  explicit InterpreterWriter(const std::vector<Formula>& formulas) : is_list_(formulas.size() > 1) {
    for (std::size_t band = 0; band < formulas.size(); ++band) {
      const double result = add_formula(formulas[band]);
      add(is_list_ ? "out[(int)step[3]] = SLOT(2)" : "out[band] = SLOT(2)",
          {0, result, static_cast<double>(band)});
    }
  }

  FormulaCode code() && {
    std::string cases;
    for (const auto& [statement, number] : operations_) {
      cases += fmt::format("        case {}: {}; break;\n", number, statement);
    }
    return {fmt::format("  vreal slots[{}];\n"
                        "#pragma unroll 1\n"
                        "  for (int band = 0; band < {}; band++) {{\n"
                        "#pragma unroll 1\n"
                        "    for (int at = 0; at < {}; at += {}) {{\n"
                        "      __global const real* step = numbers.samples + at;\n"
                        "      switch ((int)step[0]) {{\n{}      }}\n    }}\n  }}\n",
                        most_slots_, is_list_ ? "1" : "bands", instructions_.size(),
                        1 + Fields().size(), cases),
            std::move(instructions_)};
  }

 private:
  using Fields = std::array<double, 4>;

  /// Returns the slot of the result.
  double add_formula(const Formula& formula) {
    std::vector<std::size_t> last_reader(formula.size());
    for (std::size_t index = 0; index < formula.size(); ++index) {
      for (const std::size_t operand : formula[index].operands) {
        last_reader[operand] = index;
      }
    }
    std::vector<double> slot_of(formula.size());
    std::vector<double> free_slots;
    int slots = 0;
    for (std::size_t index = 0; index < formula.size(); ++index) {
      const Term& term = formula[index];
      // Only a call can read a slot, so a term that none reads is the result or is not needed.
      if (last_reader[index] == 0 && index + 1 < formula.size()) {
        continue;
      }
      for (const std::size_t operand : term.operands) {
        if (last_reader[operand] == index &&
            std::ranges::count(free_slots, slot_of[operand]) == 0) {
          free_slots.push_back(slot_of[operand]);
        }
      }
      if (free_slots.empty()) {
        free_slots.push_back(slots++);
      }
      slot_of[index] = free_slots.back();
      free_slots.pop_back();
      add_term(term, slot_of[index], slot_of);
    }
    most_slots_ = std::max(most_slots_, slots);
    return slot_of.back();
  }

  void add_term(const Term& term, double slot, const std::vector<double>& slot_of) {
    if (term.kind == Term::Kind::number) {
      add("SLOT(1) = step[2]", {slot, term.number});
    } else if (term.kind == Term::Kind::name) {
      add(fmt::format("SLOT(1) = {}{}", term.text, term.band ? "[(int)step[2]]" : ""),
          {slot, static_cast<double>(term.band.value_or(0))});
    } else {
      Fields fields{slot};
      std::vector<std::string> arguments;
      for (const std::size_t operand : term.operands) {
        fields.at(1 + arguments.size()) = slot_of[operand];
        arguments.push_back(fmt::format("SLOT({})", 2 + arguments.size()));
      }
      add(fmt::format("SLOT(1) = {}({})", term.text, fmt::join(arguments, ", ")), fields);
    }
  }

  void add(const std::string& statement, const Fields& fields) {
    const std::size_t number = operations_.emplace(statement, operations_.size()).first->second;
    instructions_.push_back(static_cast<double>(number));
    instructions_.insert(instructions_.end(), fields.begin(), fields.end());
  }

  bool is_list_;
  std::map<std::string, std::size_t> operations_;
  std::vector<double> instructions_;
  int most_slots_ = 0;
};

}  // namespace

NodeId add_formulas(Context& context, const std::vector<Formula>& formulas,
                    const std::vector<NodeId>& images, Size size, int bands) {
  int total_size = 0;
  bool marks_missing = false;
  NodeType type = result_type(formulas.front());
  for (const Formula& formula : formulas) {
    type = common_type(type, result_type(formula));
    for (const Term& term : formula) {
      total_size += code_size(term);
      marks_missing = marks_missing || can_be_undefined(term, formula);
    }
  }
  std::vector<Operand> operands;
  std::string parameters;
  for (const NodeId image : images) {
    parameters += fmt::format("const vreal* image_{}, ", operands.size());
    operands.push_back({image});
  }
  Call call{.file = "expr",
            .cost = 3.0 * total_size / static_cast<double>(formulas.size()),
            .marks_missing = marks_missing,
            .type = type};
  FormulaCode code;
  if (total_size <= most_compiled_size) {
    code = compiled_code(formulas, total_size <= most_unrolled_size &&
                                       formulas.front().size() <= most_unrolled_terms);
    parameters += "const real* numbers";
    call.arguments.emplace_back(LaunchReals{std::move(code.numbers)});
  } else {
    code = InterpreterWriter(formulas).code();
    parameters += "Window numbers";
    operands.push_back(context.add_numbers(std::move(code.numbers)));
  }
  call.arguments.insert(call.arguments.end(),
                        {bands, LaunchInt{size.width}, LaunchInt{size.height}});
  call.function = fmt::format("formula_{}", context.next_id());
  call.source = fmt::format(
      "INLINE void {}(Place place, {},\n    int bands, int width, int height, vreal* out) "
      "{{\n{}}}\n",
      call.function, parameters, code.body);
  return context.add(size, bands, std::move(operands), std::move(call));
}

}  // namespace millrace::stages
