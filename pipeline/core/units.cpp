#include "core/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "core/text.hpp"

namespace millrace {
namespace {

std::optional<double> unit_bytes(const std::string& unit) {
  if (unit.empty() || unit == "b") {
    return 1;
  }
  const std::size_t prefix = std::string_view("kmgt").find(unit.front());
  const std::string rest = unit.substr(1);
  if (prefix == std::string_view::npos || (!rest.empty() && rest != "ib" && rest != "b")) {
    return std::nullopt;
  }
  return std::pow(rest == "b" ? 1000 : 1024, prefix + 1);
}

}  // namespace

std::optional<std::int64_t> parse_bytes(std::string_view text) {
  double count = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (problem != std::errc()) {
    return std::nullopt;
  }
  std::string unit = lower_case({end, text.data() + text.size()});
  unit.erase(0, unit.find_first_not_of(' '));
  const double bytes = count * unit_bytes(unit).value_or(NAN);
  if (std::isnan(bytes) || bytes < 0 || bytes > 0x1p60) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(std::round(bytes));
}

std::string format_bytes(std::int64_t bytes) {
  constexpr std::array<std::pair<std::int64_t, std::string_view>, 4> units{
      {{1024 * gib, "TiB"}, {gib, "GiB"}, {mib, "MiB"}, {kib, "KiB"}}};
  for (const auto& [unit, name] : units) {
    if (bytes >= unit) {
      const double tenths = std::ceil(static_cast<double>(bytes) / static_cast<double>(unit) * 10);
      return fmt::format("{} {}", tenths / 10, name);
    }
  }
  return fmt::format("{} B", bytes);
}

std::optional<double> length_of_unit(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 14> units{{
      {"km", 1e9},
      {"m", 1e6},
      {"dm", 1e5},
      {"cm", 1e4},
      {"mm", 1e3},
      {"µm", 1},
      {"\u03BCm", 1},
      {"um", 1},
      {"nm", 1e-3},
      {"Å", 1e-4},
      {"\u212B", 1e-4},
      {"pm", 1e-6},
      {"in", 25'400},
      {"ft", 304'800},
  }};
  const auto* found = std::ranges::find(units, unit, [](const auto& each) { return each.first; });
  return found == units.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace millrace
