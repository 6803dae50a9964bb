#include "plan/codegen/code.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>
#include <utility>
#include <variant>

#include "core/sample_type.hpp"
#include "core/units.hpp"
#include "kernels/embedded.hpp"
#include "plan/codegen/program_text.hpp"
#include "plan/codegen/tabulation.hpp"

namespace millrace::codegen {
namespace {

using graph::ScratchIn;
using plan::Term;

/// Writes one fused kernel. After the parameters that plan::Kernel lists come, where a kernel needs
/// them: the scratch arena, the counters and their number of copies, and, in a sliced launch, the
/// range of patches to compute and the number of patches in a row (see kernels/turns.cl).
class KernelWriter {
 public:
  KernelWriter(const plan::Pass& pass, const plan::Program& fused, const plan::Kernel& kernel,
               const plan::Launching& launching, ProgramText& program)
      : pass_(pass),
        fused_(fused),
        kernel_(kernel),
        launching_(launching),
        routine_(kernel.routine(pass.graph)),
        transposes_target_(!kernel.write && fused.transposed.contains(kernel.root)),
        program_(program) {}

  /// Adds the kernel and all that it calls to the program, and returns the kernel's name.
  std::string write() {
    const graph::Node& root = pass_.graph[kernel_.root];
    std::string body = routine_ == nullptr ? "" : kit();
    const std::string item = item_body();
    body += list_declarations_;
    if (launching_.is_sliced) {
      program_.add_file("turns");
      body += fmt::format(
          "  FOR_OWN_TURNS(turns) {{\n"
          "  const int2 cell = cell_of_turn(turn, turns, patch_columns);\n{}  }}\n",
          item);
    } else {
      body += "  const int2 cell = own_cell();\n" + item;
    }
    const auto* operation = std::get_if<graph::Call>(&root.operation);
    const bool computes =
        std::ranges::any_of(kernel_.terms, [](const Term& term) { return !term.source; });
    return program_.add_kernel(
        operation != nullptr && computes ? operation->function : "convert",
        fmt::format("({}{}) {{\n{}}}\n", parameters(), launch_parameters(), body));
  }

 private:
  /// The kernel's parameters that hold a call's next arguments.
  struct NextParameters {
    std::size_t integer = 0;
    std::optional<std::size_t> real;  ///< Empty if the call's reals are compiled in.
  };

  ScratchIn scratch_in() const {
    return launching_.scratch ? launching_.scratch->where : ScratchIn::private_memory;
  }

  /// The statements that fill a routine's Kit, the struct of its outputs, scratch and counters.
  std::string kit() {
    program_.add_routine(*routine_, scratch_in());
    std::string text = "  Kit kit;\n";
    if (!pass_.graph[kernel_.root].only_measures()) {
      text += "  kit.out = window_on(target, shape);\n";
    }
    if (scratch_in() == ScratchIn::private_memory) {
      text +=
          "  float scratch[SCRATCH_FLOATS + 1];\n  kit.scratch = scratch;\n  kit.scratch_step = "
          "1;\n";
    } else {
      text += scratch_in() == ScratchIn::local_memory ? "  share_scratch(&kit, arena);\n"
                                                      : "  share_arena(&kit, arena);\n";
    }
    return text +
           (launching_.counter_copies > 0 ? "  share_counters(&kit, counters, copies);\n" : "");
  }

  std::string item_body() {
    if (routine_ != nullptr) {
      return fmt::format("  const Bounds item = {};\n{}", item_bounds(),
                         over_item("1", fmt::format("      {}, kit);\n",
                                                    call(kernel_.terms.back(), "place_at(x, y)"))));
    }
    return kernel_.strip_px(pass_.graph) > 0 ? strips_body() : pixels_body();
  }

  std::string item_bounds() const {
    return fmt::format("item_bounds(area, cell, {}, {})", launching_.item.width,
                       launching_.item.height);
  }

  std::string over_item(std::string_view step, const std::string& statements) const {
    std::string outer = "for (int y = item.top; y < item.bottom; y++)";
    std::string inner = fmt::format("for (int x = item.left; x < item.right; x += {})", step);
    if (std::ranges::any_of(kernel_.terms, [&](const Term& term) {
          return !term.source &&
                 std::get<graph::Call>(pass_.graph[term.node].operation).shares_columns;
        })) {
      std::swap(outer, inner);
    }
    return fmt::format("  {} {{\n    {} {{\n{}    }}\n  }}\n", outer, inner, statements);
  }

  int bands_of(std::size_t term) const { return pass_.graph[kernel_.terms[term].node].bands; }

  /// The statements that give a term its value. `opening` is a call without its last argument.
  std::string definition(std::size_t term, const std::string& opening) const {
    return fmt::format("      vreal term{0}[{1}];\n      {2}, term{0});\n", term, bands_of(term),
                       opening);
  }

  /// The loop that computes a table's entries, and hands each vector of them to `store`.
  std::string table_loop(const Tabulation& tabulation, const std::string& store) {
    program_.add_file("tabulation");
    std::string statements = definition(
        tabulation.index, fmt::format("list_values(first, {}", bands_of(tabulation.index)));
    for (const std::size_t term : tabulation.chain) {
      statements += definition(term, call(kernel_.terms[term], "place_at(0, 0)"));
    }
    return fmt::format(
        "  for (int first = 0; first < UCHAR_VALUES; first += LANES) {{\n"
        "{}      {}, term{});\n"
        "  }}\n",
        statements, store, tabulation.chain.back());
  }

  std::string translation(const Tabulation& tabulation) {
    const std::string_view type = sample_name(pass_.writes[*kernel_.write].packing.type);
    const int bands = bands_of(tabulation.index);
    const Term& stored = kernel_.terms[tabulation.index];
    return fmt::format(
        "  {0} tables[{1}][UCHAR_VALUES];\n{2}"
        "  for (int x = item.left, y = item.top; y < item.bottom; y++) {{\n"
        "    translate_to_{0}(tables, source{3} + stored_index(shape{3}, {4}, {1}), item.right - "
        "x, {1},\n"
        "        target + stored_index(shape, place_at(x, y), {1}));\n"
        "  }}\n",
        type, bands,
        table_loop(tabulation,
                   fmt::format("pack_entries_{}(tables, first, {}", type, packing_arguments())),
        *stored.source, place(stored));
  }

  std::string vector_loops(const std::vector<Tabulation>& tabulations) {
    std::vector<std::string> statements;
    statements.reserve(kernel_.terms.size() + 1);
    for (const Term& term : kernel_.terms) {
      statements.push_back(
          definition(statements.size(), term.source ? load(term) : call(term, place(term))));
    }
    statements.push_back(fmt::format("      {}, term{});\n", store(), kernel_.terms.size() - 1));
    std::string tables;
    for (const Tabulation& each : tabulations) {
      const std::size_t last = each.chain.back();
      const int bands = bands_of(last);
      tables += fmt::format("  BandTable tables{}[{}];\n", last, bands) +
                table_loop(each, fmt::format("store_entries(tables{}, first, {}", last, bands));
      for (const std::size_t term : each.chain) {
        statements[term].clear();
      }
      statements[last] = definition(
          last, fmt::format("look_up_bands(tables{}, term{}, {}", last, each.index, bands));
    }
    return tables + over_item("LANES", fmt::to_string(fmt::join(statements, "")));
  }

  std::string pixels_body() {
    const std::vector<Tabulation> tabulations = find_tabulations(pass_.graph, kernel_, launching_);
    const std::string loops = !tabulations.empty() && tabulations.front().translates
                                  ? translation(tabulations.front())
                                  : vector_loops(tabulations);
    const std::string function =
        program_.add_item_function(fmt::format("(Bounds item, {}) {{\n{}{}}}\n", parameters(),
                                               std::exchange(list_declarations_, {}), loops));
    return fmt::format("  {}({}, {});\n", function, item_bounds(), parameter_names());
  }

  std::string strips_body() {
    const graph::Node& root = pass_.graph[kernel_.root];
    program_.add_file("strips");
    const std::string statement = call(kernel_.terms.back(), "strip");
    const std::string function = program_.add_item_function(fmt::format(
        "(Strip strip, {}) {{\n{}"
        "  vreal results[{}];\n"
        "  {}, results);\n"
        "  {}(window_on(target, shape), strip, results);\n"
        "}}\n",
        parameters(), std::exchange(list_declarations_, {}), root.strip_px(), statement,
        transposes_target_ == root.works_transposed() ? "store_strip" : "store_strip_transposed"));
    return fmt::format(
        "  const int right = {}.right;\n"
        "  Strip strip = first_strip(area, cell, {}, {}, {});\n"
        "  for (; strip.x < right && strip.rows > 0; strip.x += LANES) {{\n"
        "    {}(strip, {});\n"
        "  }}\n",
        item_bounds(), launching_.item.width, root.strip_px(), root.bands, function,
        parameter_names());
  }

  const graph::Read& read_of(plan::NodeId node) const {
    return *plan::moved_read(pass_.graph, node);
  }

  std::string_view sample_name(SampleType type) {
    program_.add_sample_type(type);
    return traits(type).opencl_name;
  }

  /// The type of the samples in a source, or nothing for `real`.
  std::optional<SampleType> type_of(const plan::Source& source) const {
    if (source.stored) {
      return read_of(source.node).type;
    }
    const auto narrow = fused_.narrow.find(source.node);
    return narrow == fused_.narrow.end() ? std::nullopt : std::optional(narrow->second);
  }

  std::string_view name_of_samples(const plan::Source& source) const {
    const std::optional<SampleType> type = type_of(source);
    return type ? traits(*type).opencl_name : "real";
  }

  std::string parameters() {
    std::string text = "int4 area";
    for (std::size_t index = 0; index < kernel_.sources.size(); ++index) {
      text += fmt::format(",\n    __global {0}* restrict source{1}, int4 shape{1}",
                          name_of_samples(kernel_.sources[index]), index);
    }
    if (!pass_.graph[kernel_.root].only_measures()) {
      text += fmt::format(",\n    __global {}* restrict target, int4 shape",
                          kernel_.write ? sample_name(pass_.writes[*kernel_.write].packing.type)
                                        : name_of_samples({kernel_.root}));
    }
    for (std::size_t index = 0; index < kernel_.integers.size(); ++index) {
      text += fmt::format(", int integer{}", index);
    }
    for (std::size_t index = 0; index < kernel_.reals.size(); ++index) {
      text += fmt::format(", real number{}", index);
    }
    return text;
  }

  std::string launch_parameters() const {
    std::string text =
        scratch_in() == ScratchIn::private_memory ? "" : ", SCRATCH_SPACE float* restrict arena";
    text += launching_.counter_copies > 0 ? ", __global uint* restrict counters, int copies" : "";
    return text + (launching_.is_sliced ? ", int4 turns, int patch_columns" : "");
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
    for (std::size_t index = 0; index < kernel_.reals.size(); ++index) {
      text += fmt::format(", number{}", index);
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

  std::string typed_window(const plan::Source& source, std::string_view buffer,
                           std::string_view shape) {
    program_.add_file("typed_windows");
    if (const std::optional<SampleType> type = type_of(source)) {
      program_.add_window_type(*type);
    }
    return source.stored ? fmt::format("stored_window({}, {}, TYPE_{}, {})", buffer, shape,
                                       name_of_samples(source), pass_.graph[source.node].bands)
                         : fmt::format("typed_window({}, {}, TYPE_{})", buffer, shape,
                                       name_of_samples(source));
  }

  std::string typed_window(std::size_t source) {
    return typed_window(kernel_.sources[source], fmt::format("source{}", source),
                        fmt::format("shape{}", source));
  }

  std::string operand_text(const graph::Operand& operand, std::size_t index) {
    if (!operand.window) {
      return fmt::format("term{}", index);
    }
    return operand.format == graph::BufferFormat::reals ? window(index) : typed_window(index);
  }

  // The next three functions write a call without its last argument, which is the pixels.

  std::string load(const Term& term) {
    const int bands = pass_.graph[term.node].bands;
    if (fused_.narrow.contains(term.node) && !kernel_.sources[*term.source].stored) {
      return fmt::format("read_pixels({}, {}, {}", typed_window(*term.source), place(term), bands);
    }
    if (!kernel_.sources[*term.source].stored) {
      return fmt::format("load_pixels({}, {}, {}", window(*term.source), place(term), bands);
    }
    const graph::Read& read = read_of(term.node);
    const bool has_nodata = read.nodata && !std::isnan(*read.nodata);
    const auto bound = [&](double margin) {
      const SampleTraits& sample = traits(read.type);
      const double value = has_nodata ? *read.nodata : 0;
      return literal(
          margin == 0 ? value : std::clamp(value + margin, sample.lowest, sample.highest),
          read.type);
    };
    return fmt::format("unpack_{0}(source{1}, shape{1}, {2}, {3}, {4:d}, {5}, {6}, {7}",
                       sample_name(read.type), *term.source, place(term), bands, has_nodata,
                       bound(-read.nodata_margin), bound(read.nodata_margin),
                       has_nodata ? read.alpha_band : -1);
  }

  std::string call(const Term& term, std::string_view where) {
    const graph::Node& node = pass_.graph[term.node];
    const auto& operation = std::get<graph::Call>(node.operation);
    program_.add_file(operation.file);
    program_.add_function(operation.source);

    std::string text = fmt::format("{}({}", operation.function, where);
    for (std::size_t index = 0; index < node.operands.size(); ++index) {
      text += ", " + operand_text(node.operands[index], term.operands[index]);
    }
    NextParameters next{term.first_integer, term.first_real};
    for (const graph::Argument& argument : operation.arguments) {
      text += ", " + argument_text(argument, next);
    }
    return text;
  }

  std::string store() {
    const int bands = pass_.graph[kernel_.root].bands;
    if (transposes_target_) {
      program_.add_file("strips");
      return fmt::format(
          "store_pixels_transposed(window_on(target, shape), place_at(x, y), item.right, {}",
          bands);
    }
    if (!kernel_.write && fused_.narrow.contains(kernel_.root)) {
      return fmt::format("write_pixels({}, place_at(x, y), {}",
                         typed_window({kernel_.root}, "target", "shape"), bands);
    }
    if (!kernel_.write) {
      return fmt::format("store_pixels(window_on(target, shape), place_at(x, y), {}", bands);
    }
    return fmt::format("pack_{}(target, shape, place_at(x, y), item.right, {}",
                       sample_name(pass_.writes[*kernel_.write].packing.type), packing_arguments());
  }

  /// The PACKING_PARAMETERS of kernels/samples.cl.
  std::string packing_arguments() const {
    const graph::Node& root = pass_.graph[kernel_.root];
    const plan::Packing& packing = pass_.writes[*kernel_.write].packing;
    const graph::NodeType exact{packing.type, false};
    return fmt::format("{}, {:d}, {}, {:d}, {}, {}, {}", root.bands,
                       graph::common_type(root.type, exact) == exact,
                       literal(packing.missing, packing.type), packing.reserved,
                       literal(packing.below, packing.type), literal(packing.above, packing.type),
                       packing.reserved ? packing.alpha_band : -1);
  }

  std::string real_text(double value, NextParameters& next) const {
    return next.real ? fmt::format("number{}", (*next.real)++)
                     : literal(value, program_.real_type());
  }

  std::string argument_text(const graph::Argument& argument, NextParameters& next) {
    if (const auto* integer = std::get_if<int>(&argument)) {
      return std::to_string(*integer);
    }
    if (const auto* number = std::get_if<double>(&argument)) {
      return real_text(*number, next);
    }
    if (const auto* list = std::get_if<std::vector<double>>(&argument)) {
      return program_.add_list(*list);
    }
    if (const auto* list = std::get_if<graph::LaunchReals>(&argument)) {
      const std::string name = fmt::format("numbers{}", list_count_++);
      list_declarations_ += fmt::format("  const real {}[] = {{", name);
      for (const double value : list->values) {
        list_declarations_ += real_text(value, next) + ", ";
      }
      list_declarations_ += "};\n";
      return name;
    }
    return fmt::format("integer{}", next.integer++);
  }

  const plan::Pass& pass_;
  const plan::Program& fused_;
  const plan::Kernel& kernel_;
  const plan::Launching& launching_;
  const graph::Routine* routine_;
  bool transposes_target_;
  ProgramText& program_;
  std::string list_declarations_;  ///< The arrays that the calls written so far take.
  int list_count_ = 0;
};

/// The constant memory that the kernels of one program may share: half of what every device has.
/// One kernel may use all of it.
constexpr std::int64_t shared_constant_bytes = 32 * kib;

/// The constant memory of a kernel's lists, each of which a program holds once.
std::int64_t constant_bytes_of(const plan::Pass& pass, const plan::Kernel& kernel,
                               const plan::KernelStyle& style) {
  std::set<std::vector<double>> lists;
  std::int64_t count = 0;
  for (const Term& term : kernel.terms) {
    if (term.source) {
      continue;
    }
    for (const auto& argument : std::get<graph::Call>(pass.graph[term.node].operation).arguments) {
      const auto* list = std::get_if<std::vector<double>>(&argument);
      count += list != nullptr && lists.insert(*list).second ? std::ssize(*list) : 0;
    }
  }
  return count * style.real_bytes();
}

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

bool has_window(const graph::Graph& graph) {
  return std::ranges::any_of(graph, [](const graph::Node& node) {
    return std::ranges::any_of(
        node.operands, [](const graph::Operand& operand) { return operand.window != nullptr; });
  });
}

}  // namespace

Code generate(const plan::Pass& pass, const plan::Program& program,
              const std::vector<plan::Launching>& launchings, const plan::KernelStyle& style) {
  Code code;
  std::vector<ProgramText> texts;
  const auto add_program = [&](const graph::Routine* routine) {
    texts.emplace_back(style);
    code.programs.push_back(
        {.users_code = routine != nullptr ? routine->users_code : std::nullopt});
    return texts.size() - 1;
  };
  std::optional<std::size_t> shared;
  for (std::size_t index = 0; index < program.kernels.size(); ++index) {
    const plan::Kernel& kernel = program.kernels[index];
    const graph::Routine* routine = kernel.routine(pass.graph);
    const std::int64_t own_bytes = constant_bytes_of(pass, kernel, style);
    const std::int64_t before = shared ? texts[*shared].constant_bytes() : 0;
    if (routine == nullptr &&
        (!shared || (before > 0 && before + own_bytes > shared_constant_bytes))) {
      shared = add_program(nullptr);
    }
    const std::size_t home = routine != nullptr ? add_program(routine) : *shared;
    code.kernels.push_back(
        {home, KernelWriter(pass, program, kernel, launchings[index], texts[home]).write(),
         stages_of(pass, kernel), own_bytes});
  }
  if (has_window(pass.graph)) {
    // As a program of its own, this kernel is compiled once for all jobs.
    code.kernels.push_back({add_program(nullptr), "fill_edge"});
    texts.back().add_file("fill_edge");
    if (style.is_for_cpu()) {
      texts.back().add_window_type(SampleType::uint8);
      texts.back().add_window_type(SampleType::uint16);
    }
  }
  for (std::size_t index = 0; index < texts.size(); ++index) {
    code.programs[index].text = texts[index].text();
    code.uses_float64 = code.uses_float64 || texts[index].uses_float64();
  }
  return code;
}

}  // namespace millrace::codegen
