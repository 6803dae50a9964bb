#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <ostream>
#include <string>

#include "millrace/report.hpp"

namespace millrace {

/// A JSON value that keeps its keys in the order written.
using Json = nlohmann::ordered_json;

/// Formats JSON with indents and a last newline. File names are bytes, so any bytes that are not
/// UTF-8 become U+FFFD.
inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

inline Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

/// A number as JSON. A whole number has no ".0". JSON lacks NaN and infinity, so they become the
/// texts "nan", "inf" and "-inf".
inline Json number_json(double value) {
  if (!std::isfinite(value)) {
    return std::isnan(value) ? "nan" : std::to_string(value);
  }
  const bool is_whole = value == std::floor(value) && std::abs(value) <= 0x1p53;
  return is_whole ? Json(static_cast<std::int64_t>(value)) : Json(value);
}

/// Writes the text of Report::json(), but asks `item_at` for one item at a time, so that the paths
/// of a large batch are never all in memory.
void write_json(const Report& report, const std::function<Report::Item(std::size_t)>& item_at,
                std::ostream& stream);

}  // namespace millrace
