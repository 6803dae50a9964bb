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
/// Returns nothing if the text is not a size.
std::optional<std::int64_t> parse_bytes(std::string_view text);

/// Formats a size for messages: "512 B", "256 MiB", "1.5 GiB". It rounds up, so parsing the result
/// never gives less than `bytes`.
std::string format_bytes(std::int64_t bytes);

/// The length of an OME unit in micrometres, or nothing if `unit` is not a unit of length.
std::optional<double> length_of_unit(std::string_view unit);

}  // namespace millrace
