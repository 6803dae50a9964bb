#pragma once

#include <string>
#include <string_view>

namespace millrace::profile {

/// A JSON string with its quotes. Bytes that are not UTF-8 become U+FFFD, as in the report.
std::string json_string(std::string_view bytes);

/// Safe between tags and in a quoted attribute. A control character is spelled out, as \x1b.
std::string html_text(std::string_view bytes);

/// "1.24 s", "310 ms" or "0.42 ms"
std::string format_seconds(double seconds);

/// "3.21 GB/s" or "480 Mpx/s", for a unit of "B" or "px". Empty if either number is 0.
std::string format_rate(double count, double seconds, std::string_view unit);

/// "37%"
std::string format_share(double part, double whole);

}  // namespace millrace::profile
