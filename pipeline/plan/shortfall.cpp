#include "plan/shortfall.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/units.hpp"
#include "plan/footprint.hpp"

namespace millrace::plan {
namespace {

struct Cap {
  std::int64_t Limits::* bytes;
  std::string_view name;
  std::string_view flag;
};

constexpr std::array<Cap, 3> caps{{
    {&Limits::max_alloc_bytes, "for one buffer", "--max-alloc"},
    {&Limits::device_bytes, "of device memory", "--device-memory"},
    {&Limits::host_bytes, "of host memory", "--host-memory"},
}};

constexpr std::int64_t boundless_bytes = std::int64_t{1} << 50;

/// Lowers a cap that is enough to within a few percent of the least that is.
void lower_cap(const Work& work, Limits& limits, const Cap& cap, std::int64_t too_few_bytes) {
  auto low = static_cast<double>(std::max<std::int64_t>(too_few_bytes, 1));
  auto high = static_cast<double>(limits.*cap.bytes);
  while (high > 1.05 * low) {
    const double middle = std::sqrt(low * high);
    limits.*cap.bytes = std::llround(middle);
    (try_plan(work, limits) ? high : low) = middle;
  }
  limits.*cap.bytes = std::llround(high);
}

}  // namespace

std::optional<Limits> sufficient_limits(const Work& work, const Limits& limits) {
  Limits enough = limits;
  for (const Cap& cap : caps) {
    enough.*cap.bytes = boundless_bytes;
  }
  if (!try_plan(work, enough)) {
    return std::nullopt;
  }
  std::vector<Cap> short_caps;
  for (const Cap& cap : caps) {
    enough.*cap.bytes = limits.*cap.bytes;
    if (!try_plan(work, enough)) {
      enough.*cap.bytes = boundless_bytes;
      short_caps.push_back(cap);
    }
  }
  for (const Cap& cap : short_caps) {
    lower_cap(work, enough, cap, limits.*cap.bytes);
  }
  return enough;
}

Plan make_plan(const Work& work, const Limits& limits) {
  if (std::optional<Plan> plan = try_plan(work, limits)) {
    return std::move(*plan);
  }
  const std::optional<Limits> enough = sufficient_limits(work, limits);
  if (!enough) {
    fail(ErrorKind::budget,
         "even the smallest chunk of this job needs a buffer of more than {} bytes, which is "
         "the limit; use smaller radii, or shrink in two steps",
         max_buffer_bytes);
  }
  std::string given;
  std::string flags;
  for (const Cap& cap : caps) {
    if ((*enough).*cap.bytes > limits.*cap.bytes) {
      std::string size = format_bytes((*enough).*cap.bytes);
      std::erase(size, ' ');
      given += fmt::format("{}{} {}", given.empty() ? "" : " and ", format_bytes(limits.*cap.bytes),
                           cap.name);
      flags += fmt::format(" {} {}", cap.flag, size);
    }
  }
  fail(ErrorKind::budget, "the job does not fit in {}; the least that would do is{}", given, flags);
}

}  // namespace millrace::plan
