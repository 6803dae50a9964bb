#pragma once

#include <string>
#include <string_view>

namespace millrace {

/// Lowers only the ASCII letters, whatever the locale.
inline std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') {
      letter = static_cast<char>(letter - 'A' + 'a');
    }
  }
  return text;
}

inline std::string upper_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'a' && letter <= 'z') {
      letter = static_cast<char>(letter - 'a' + 'A');
    }
  }
  return text;
}

/// Removes white space from both ends.
inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  text = text.substr(0, text.find_last_not_of(spaces) + 1);
  return text.empty() ? text : text.substr(text.find_first_not_of(spaces));
}

inline std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.starts_with(mark) ? text.substr(mark.size()) : text;
}

/// Quotes and escapes a string for JSON. Bytes that are not UTF-8 become U+FFFD, as in the report.
std::string json_string(std::string_view bytes);

}  // namespace millrace
