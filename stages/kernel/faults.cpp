#include "stages/kernel/faults.hpp"

#include <algorithm>
#include <string>

#include "core/error.hpp"

namespace millrace::stages {
namespace {

/// The faults of the tables follow these.
enum class Fault { reach, get_band, put_band, scratch };
constexpr std::int64_t first_table_fault = 4;

std::string fault_text(std::int64_t fault, std::int64_t evidence, const KernelBounds& bounds) {
  const std::int64_t index = evidence - 0x80000000;
  if (fault >= first_table_fault) {
    const TableSize& table = bounds.tables.at(fault - first_table_fault);
    return fmt::format("the table {} has the index {}, but its length is {}", table.name, index,
                       table.length);
  }
  switch (static_cast<Fault>(fault)) {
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

int checked_lines(const graph::UsersCode& code) {
  return static_cast<int>(std::ranges::count(code.text, '\n')) + 1;
}

graph::Counters fault_counters(const graph::UsersCode& code, const KernelBounds& bounds) {
  const std::int64_t lines = checked_lines(code);
  const std::int64_t faults = first_table_fault + std::ssize(bounds.tables);
  const auto read = [lines, faults, bounds, place = code.place,
                     file = code.file](std::span<const std::uint64_t> counts) {
    for (std::int64_t line = 0; line < lines; ++line) {
      for (std::int64_t fault = 0; fault < faults; ++fault) {
        if (const std::uint64_t evidence = counts[fault * lines + line]; evidence != 0) {
          fail(ErrorKind::kernel, "{}: kernel: {}:{}: {}", place, file, line + 1,
               fault_text(fault, static_cast<std::int64_t>(evidence), bounds));
        }
      }
    }
  };
  return {.maxima = faults * lines, .read = read};
}

}  // namespace millrace::stages
