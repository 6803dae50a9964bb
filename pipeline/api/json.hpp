#pragma once

#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

namespace millrace {

/// Keeps its keys in the order written.
using Json = nlohmann::ordered_json;

/// Indented, with a last newline. File names are bytes, so any that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

inline Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

/// A whole number has no ".0". JSON lacks NaN and infinity, so they are "nan", "inf" and "-inf".
inline Json number_json(double value) {
  if (!std::isfinite(value)) {
    return std::isnan(value) ? "nan" : std::to_string(value);
  }
  const bool is_whole = value == std::floor(value) && std::abs(value) <= 0x1p53;
  return is_whole ? Json(static_cast<std::int64_t>(value)) : Json(value);
}

}  // namespace millrace
