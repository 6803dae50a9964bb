#include "stages/kernel/faults.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "core/error.hpp"

namespace millrace::stages {
namespace {

enum class Fault { reach, get_band, put_band, scratch };
constexpr std::array all_faults{Fault::reach, Fault::get_band, Fault::put_band, Fault::scratch};

std::string fault_text(Fault fault, std::int64_t evidence, const KernelBounds& bounds) {
  const std::int64_t index = evidence - 0x80000000;
  switch (fault) {
    case Fault::reach:
      return fmt::format("get() reaches {}, {} from its pixel, but the radius is {}",
                         (evidence >> 16) - 0x8000, (evidence & 0xffff) - 0x8000, bounds.radius_px);
    case Fault::get_band:
      return fmt::format("get() reads band {}, but the input has {}", index, bounds.input_bands);
    case Fault::put_band:
      return fmt::format("put() writes band {}, but bands is {}", index, bounds.bands);
    case Fault::scratch:
      break;
  }
  return fmt::format("SCRATCH() has the index {}, but scratch is {}", index, bounds.scratch_floats);
}

}  // namespace

int checked_lines(const stage::UsersCode& code) {
  return static_cast<int>(std::ranges::count(code.text, '\n')) + 1;
}

stage::Counters fault_counters(const stage::UsersCode& code, const KernelBounds& bounds) {
  const std::int64_t lines = checked_lines(code);
  const auto read = [lines, bounds, place = code.place,
                     file = code.file](std::span<const std::uint64_t> counts) {
    for (std::int64_t line = 0; line < lines; ++line) {
      for (const Fault fault : all_faults) {
        if (const std::uint64_t evidence = counts[static_cast<int>(fault) * lines + line];
            evidence != 0) {
          fail(ErrorKind::kernel, "{}: kernel: {}:{}: {}", place, file, line + 1,
               fault_text(fault, static_cast<std::int64_t>(evidence), bounds));
        }
      }
    }
  };
  return {.maxima = std::ssize(all_faults) * lines, .read = read};
}

}  // namespace millrace::stages
