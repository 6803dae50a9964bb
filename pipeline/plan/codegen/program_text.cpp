#include "plan/codegen/program_text.hpp"

#include <fmt/format.h>

#include "core/sample_type.hpp"
#include "kernels/embedded.hpp"

namespace millrace::codegen {

ProgramText::ProgramText(const plan::KernelStyle& style) : style_(style) {
  add_file("common");
}

void ProgramText::add_file(const std::string& name) {
  if (!files_.insert(name).second) {
    return;
  }
  constexpr std::string_view directive = "#include \"";
  std::string_view rest = kernels::embedded_source(name);
  for (std::size_t at = rest.find(directive); at != std::string_view::npos;
       at = rest.find(directive)) {
    body_ += rest.substr(0, at);
    rest.remove_prefix(at + directive.size());
    add_file(std::string(rest.substr(0, rest.find(".cl"))));
    rest.remove_prefix(rest.find('\n') + 1);
  }
  body_ += rest;
}

void ProgramText::add_sample_type(SampleType type) {
  if (!types_.insert(type).second) {
    return;
  }
  add_file("interleaving");
  const SampleTraits& sample = traits(type);
  const std::map<std::int64_t, std::string_view> masks{
      {1, "char"}, {2, "short"}, {4, "int"}, {8, "long"}};
  body_ += fmt::format(
      "#define SAMPLE {}\n#define SAMPLE_MASK {}\n#define SAMPLE_IS_FLOAT {:d}\n"
      "#define SAMPLE_BITS {}\n#define SAMPLE_LOWEST ({})\n#define SAMPLE_HIGHEST ({})\n",
      sample.opencl_name, masks.at(sample.bytes), sample.is_float, 8 * sample.bytes,
      literal(sample.lowest, type), literal(sample.highest, type));
  body_ += kernels::embedded_source("samples");
}

void ProgramText::add_window_type(SampleType type) {
  window_types_.insert(type);
  add_file("typed_windows");
}

void ProgramText::add_routine(const graph::Routine& routine, graph::ScratchIn scratch_in) {
  body_ +=
      fmt::format("#define SCRATCH_SPACE __{}\n#define SCRATCH_FLOATS {}\n#define COUNTERS {}\n",
                  name_of(scratch_in), routine.scratch_floats, routine.counters.count());
  add_file("routine");
  if (routine.users_code) {
    users_code_ = fmt::format("#line 1 \"{}\"\n{}\n", users_file_name, routine.users_code->text);
  }
}

void ProgramText::add_function(const std::string& text) {
  if (functions_.insert(text).second) {
    body_ += text;
  }
}

std::string ProgramText::add_list(const std::vector<double>& numbers) {
  std::string values;
  for (const double number : numbers) {
    values += literal(number, style_.real_type()) + ",\n";
  }
  const auto [entry, is_new] =
      list_names_.emplace(values, fmt::format("list_{}", list_names_.size()));
  if (is_new) {
    body_ += fmt::format("__constant real {}[] = {{\n{}}};\n", entry->second, values);
    constant_bytes_ += std::ssize(numbers) * style_.real_bytes();
  }
  return entry->second;
}

std::string ProgramText::add_kernel(std::string_view stem, const std::string& definition) {
  const auto [entry, is_new] =
      kernel_names_.emplace(definition, fmt::format("{}_kernel_{}", stem, kernel_names_.size()));
  if (is_new) {
    body_ += fmt::format("\n__kernel void {}{}", entry->second, definition);
  }
  return entry->second;
}

std::string ProgramText::add_item_function(const std::string& definition) {
  const auto [entry, is_new] = item_function_names_.emplace(
      definition, fmt::format("compute_item_{}", item_function_names_.size()));
  if (is_new) {
    body_ += fmt::format("\nITEM_FUNCTION void {}{}", entry->second, definition);
  }
  return entry->second;
}

bool ProgramText::uses_float64() const {
  return style_.real_bits == 64 || types_.contains(SampleType::float64) ||
         window_types_.contains(SampleType::float64);
}

std::string ProgramText::text() const {
  std::string window_types;
  for (const SampleType type : window_types_) {
    window_types += fmt::format(" APPLY({})", traits(type).opencl_name);
  }
  return fmt::format(
      "{}#define REAL_BITS {}\n#define LANES {}\n#define ITEM_WIDTH {}\n#define ITEM_HEIGHT {}\n"
      "#define FAST_MATH {:d}\n#define FOR_WINDOW_TYPES(APPLY){}\n{}{}",
      uses_float64() ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" : "", style_.real_bits,
      style_.lanes, style_.item.width, style_.item.height, style_.fast_math, window_types, body_,
      users_code_);
}

}  // namespace millrace::codegen
