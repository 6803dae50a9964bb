#include "plan/codegen/code.hpp"

#include "core/units.hpp"
#include "plan/codegen/kernel_writer.hpp"

namespace millrace::codegen {
namespace {

using plan::Term;

/// Half of what every device has. The stages limit each list to the whole.
constexpr std::int64_t shared_constant_bytes = 32 * kib;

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
              const std::vector<plan::Launching>& launchings, const plan::KernelStyle& style) {
  Code code;
  if (program.kernels.empty()) {
    return code;
  }
  std::vector<ProgramText> texts{ProgramText(style)};
  code.programs.emplace_back();
  std::size_t shared = 0;
  for (std::size_t index = 0; index < program.kernels.size(); ++index) {
    const plan::Kernel& kernel = program.kernels[index];
    const KernelSetting setting{pass, program, kernel, launchings[index], style};
    const graph::Routine* routine = kernel.routine(pass.graph);
    ProgramText alone(style);
    write_kernel(setting, alone);
    const std::int64_t before = texts[shared].constant_bytes();
    if (routine != nullptr ||
        (before > 0 && before + alone.constant_bytes() > shared_constant_bytes)) {
      shared = routine != nullptr ? shared : texts.size();
      texts.emplace_back(style);
      code.programs.push_back(
          {.users_code = routine != nullptr ? routine->users_code : std::nullopt});
    }
    const std::size_t home = routine != nullptr ? texts.size() - 1 : shared;
    code.kernels.push_back({home, write_kernel(setting, texts[home]), stages_of(pass, kernel),
                            alone.constant_bytes()});
  }

  texts.front().add_file("edges");
  code.kernels.push_back({0, "fill_edge"});
  for (std::size_t index = 0; index < texts.size(); ++index) {
    code.programs[index].text = texts[index].text();
    code.uses_float64 = code.uses_float64 || texts[index].uses_float64();
  }
  return code;
}

}  // namespace millrace::codegen
