#pragma once

#include <string>
#include <string_view>

namespace millrace::profile {

/// Escapes a string for HTML text or a quoted attribute. A control character is spelled out, as
/// \x1b.
std::string html_text(std::string_view bytes);

/// Formats a duration with three digits: "1.24 s", "310 ms" or "0.42 ms".
std::string format_seconds(double seconds);

/// Formats a rate as "3.21 GB/s" or "480 Mpx/s", for a `unit` of "B" or "px". The result is empty
/// if either number is 0.
std::string format_rate(double count, double seconds, std::string_view unit);

std::string format_percent(double part, double whole);

}  // namespace millrace::profile
