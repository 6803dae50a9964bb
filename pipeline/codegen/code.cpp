#include "codegen/code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string_view>
#include <variant>

#include "codegen/literals.hpp"
#include "codegen/program_text.hpp"
#include "core/units.hpp"

namespace millrace::codegen {
namespace {

using plan::Term;

/// Half of what every device has. The stages limit each list to the whole.
constexpr std::int64_t shared_constant_bytes = 32 * kib;

class KernelWriter {
 public:
  KernelWriter(const plan::Pass& pass, const plan::Program& fused, const plan::Kernel& kernel,
               const plan::KernelStyle& style, ProgramText& program)
      : pass_(pass),
        kernel_(kernel),
        turns_target_(!kernel.write && fused.turned.contains(kernel.root)),
        real_(style.real_type()),
        program_(program) {}

  /// Returns the kernel's name.
  std::string write() {
    const stage::Node& root = pass_.graph[kernel_.root];
    const std::string body = root.strip_px() > 0 && !kernel_.write ? strips_body() : pixels_body();
    const auto* operation = std::get_if<stage::Call>(&root.operation);
    const bool computes =
        std::ranges::any_of(kernel_.terms, [](const Term& term) { return !term.source; });
    return program_.add_kernel(operation != nullptr && computes ? operation->function : "convert",
                               fmt::format("({}) {{\n{}}}\n", parameters(), body));
  }

 private:
  std::string pixels_body() {
    std::string statements;
    for (std::size_t index = 0; index < kernel_.terms.size(); ++index) {
      const Term& term = kernel_.terms[index];
      statements += fmt::format("      vreal term{0}[{1}];\n      {2}, term{0});\n", index,
                                pass_.graph[term.node].bands,
                                term.source ? load(term) : call(term, place(term)));
    }
    return fmt::format(
        "  const Bounds item = item_bounds(area);\n"
        "  for (int y = item.top; y < item.bottom; y++) {{\n"
        "    for (int x = item.left; x < item.right; x += LANES) {{\n"
        "{}      {}, term{});\n"
        "    }}\n"
        "  }}\n",
        statements, store(), kernel_.terms.size() - 1);
  }

  std::string strips_body() {
    const stage::Node& root = pass_.graph[kernel_.root];
    program_.add_file("strips");
    const std::string function = program_.add_strip_function(
        fmt::format("(Strip strip, {}) {{\n"
                    "  vreal results[{}];\n"
                    "  {}, results);\n"
                    "  {}(window_on(target, shape), strip, results);\n"
                    "}}\n",
                    parameters(), root.strip_px(), call(kernel_.terms.back(), "strip"),
                    turns_target_ == root.works_turned() ? "store_strip" : "store_strip_turned"));
    return fmt::format(
        "  const int right = item_bounds(area).right;\n"
        "  Strip strip = first_strip(area, {}, {});\n"
        "  for (; strip.x < right && strip.rows > 0; strip.x += LANES) {{\n"
        "    {}(strip, {});\n"
        "  }}\n",
        root.strip_px(), root.bands, function, parameter_names());
  }

  const stage::Read& read_of(plan::NodeId node) const {
    return std::get<stage::Read>(pass_.graph[node].operation);
  }

  std::string_view sample_name(SampleType type) {
    program_.add_sample_type(type);
    return traits(type).opencl_name;
  }

  std::string parameters() {
    std::string text = "int4 area";
    for (std::size_t index = 0; index < kernel_.sources.size(); ++index) {
      const plan::Source& source = kernel_.sources[index];
      text += fmt::format(",\n    __global {0}* restrict source{1}, int4 shape{1}",
                          source.stored ? sample_name(read_of(source.node).type) : "real", index);
    }
    text += fmt::format(
        ",\n    __global {}* restrict target, int4 shape",
        kernel_.write ? sample_name(pass_.writes[*kernel_.write].packing.type) : "real");
    for (std::size_t index = 0; index < kernel_.integers.size(); ++index) {
      text += fmt::format(", int integer{}", index);
    }
    return text;
  }

  std::string parameter_names() const {
    std::string text = "area";
    for (std::size_t index = 0; index < kernel_.sources.size(); ++index) {
      text += fmt::format(", source{0}, shape{0}", index);
    }
    text += ", target, shape";
    for (std::size_t index = 0; index < kernel_.integers.size(); ++index) {
      text += fmt::format(", integer{}", index);
    }
    return text;
  }

  static std::string place(const Term& term) {
    return term.offset ? fmt::format("place_at(x + integer{}, y + integer{})", *term.offset,
                                     *term.offset + 1)
                       : "place_at(x, y)";
  }

  static std::string window(std::size_t source) {
    return fmt::format("window_on(source{0}, shape{0})", source);
  }

  // The next three give a call up to its last argument, which is the pixels.

  std::string load(const Term& term) {
    const int bands = pass_.graph[term.node].bands;
    if (!kernel_.sources[*term.source].stored) {
      return fmt::format("load_pixels({}, {}, {}", window(*term.source), place(term), bands);
    }
    const stage::Read& read = read_of(term.node);
    const bool has_nodata = read.nodata && !std::isnan(*read.nodata);
    return fmt::format("unpack_{0}(source{1}, shape{1}, {2}, {3}, {4:d}, {5}",
                       sample_name(read.type), *term.source, place(term), bands, has_nodata,
                       literal(has_nodata ? *read.nodata : 0, read.type));
  }

  std::string call(const Term& term, std::string_view where) {
    const stage::Node& node = pass_.graph[term.node];
    const auto& operation = std::get<stage::Call>(node.operation);
    program_.add_file(operation.file);
    program_.add_function(operation.source);

    std::string text = fmt::format("{}({}", operation.function, where);
    for (std::size_t index = 0; index < node.operands.size(); ++index) {
      const std::size_t operand = term.operands[index];
      text +=
          ", " + (node.operands[index].window ? window(operand) : fmt::format("term{}", operand));
    }
    std::size_t next_integer = term.first_integer;
    for (const stage::Argument& argument : operation.arguments) {
      text += ", " + argument_text(argument, next_integer);
    }
    return text;
  }

  std::string store() {
    const int bands = pass_.graph[kernel_.root].bands;
    if (turns_target_) {
      program_.add_file("strips");
      return fmt::format(
          "store_pixels_turned(window_on(target, shape), place_at(x, y), item.right, {}", bands);
    }
    if (!kernel_.write) {
      return fmt::format("store_pixels(window_on(target, shape), place_at(x, y), {}", bands);
    }
    const plan::Packing& packing = pass_.writes[*kernel_.write].packing;
    return fmt::format("pack_{}(target, shape, place_at(x, y), {}, {}, {:d}, {}, {}",
                       sample_name(packing.type), bands, literal(packing.missing, packing.type),
                       packing.reserved, literal(packing.below, packing.type),
                       literal(packing.above, packing.type));
  }

  std::string argument_text(const stage::Argument& argument, std::size_t& next_integer) {
    if (const auto* integer = std::get_if<int>(&argument)) {
      return std::to_string(*integer);
    }
    if (const auto* number = std::get_if<double>(&argument)) {
      return literal(*number, real_);
    }
    if (const auto* list = std::get_if<std::vector<double>>(&argument)) {
      return program_.add_list(*list);
    }
    return fmt::format("integer{}", next_integer++);
  }

  const plan::Pass& pass_;
  const plan::Kernel& kernel_;
  bool turns_target_;
  SampleType real_;
  ProgramText& program_;
};

std::string stages_of(const plan::Pass& pass, const plan::Kernel& kernel) {
  std::string text;
  for (const Term& term : kernel.terms) {
    const std::string& label = pass.graph[term.node].label;
    if (!term.source && !text.ends_with(label)) {
      text += (text.empty() ? "" : ", ") + label;
    }
  }
  return text;
}

}  // namespace

Code generate(const plan::Pass& pass, const plan::Program& program,
              const plan::KernelStyle& style) {
  Code code;
  std::vector<ProgramText> texts{ProgramText(style)};
  for (const plan::Kernel& kernel : program.kernels) {
    ProgramText alone(style);
    KernelWriter(pass, program, kernel, style, alone).write();
    const std::int64_t before = texts.back().constant_bytes();
    if (before > 0 && before + alone.constant_bytes() > shared_constant_bytes) {
      texts.emplace_back(style);
    }
    code.kernels.push_back({texts.size() - 1,
                            KernelWriter(pass, program, kernel, style, texts.back()).write(),
                            stages_of(pass, kernel), alone.constant_bytes()});
  }
  if (code.kernels.empty()) {
    return code;
  }

  texts.front().add_file("edges");
  code.kernels.push_back({0, "fill_edge"});
  for (const ProgramText& text : texts) {
    code.programs.push_back(text.text());
    code.uses_float64 = code.uses_float64 || text.uses_float64();
  }
  return code;
}

}  // namespace millrace::codegen
