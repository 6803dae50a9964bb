#pragma once

#include <string>
#include <string_view>

// The text that the server makes of its own.
namespace millrace::server {

/// 32 hexadecimal digits that nobody can guess.
std::string random_name();

/// A JSON string in ASCII, which can end no line of a log or a header.
std::string plain_string(std::string_view text);

/// A line on standard error. Users' text must go through plain_string().
void log_line(std::string_view line);

}  // namespace millrace::server
