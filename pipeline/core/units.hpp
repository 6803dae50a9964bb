#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace millrace {

constexpr std::int64_t kib = 1024;
constexpr std::int64_t mib = 1024 * kib;
constexpr std::int64_t gib = 1024 * mib;

/// Reads "268222464", "256MiB", "256 MiB", "256M" or "1.5 GB". K, M, G and T alone are binary.
/// Empty if the text is no size.
std::optional<std::int64_t> parse_bytes(std::string_view text);

/// For people: "512 B", "256 MiB", "1.5 GiB". It rounds up, so parse_bytes never gives less.
std::string format_bytes(std::int64_t bytes);

}  // namespace millrace
