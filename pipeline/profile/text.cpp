#include "profile/text.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace millrace::profile {
namespace {

std::string three_digits(double value) {
  const int decimals = static_cast<int>(value < 99.95) + static_cast<int>(value < 9.995);
  return fmt::format("{:.{}f}", value, decimals);
}

}  // namespace

std::string html_text(std::string_view bytes) {
  std::string text;
  for (const char letter : nlohmann::json::parse(json_string(bytes)).get<std::string>()) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < ' ' || code == 0x7f) {
      text += fmt::format("\\x{:02x}", code);
    } else if (std::string_view("<>&\"'").find(letter) != std::string_view::npos) {
      text += fmt::format("&#{};", code);
    } else {
      text += letter;
    }
  }
  return text;
}

std::string format_seconds(double seconds) {
  return seconds < 0.9995 ? three_digits(seconds * 1e3) + " ms" : three_digits(seconds) + " s";
}

std::string format_rate(double count, double seconds, std::string_view unit) {
  if (count <= 0 || seconds <= 0) {
    return "";
  }
  const double millions = count / seconds / 1e6;
  return millions < 999.5 ? fmt::format("{} M{}/s", three_digits(millions), unit)
                          : fmt::format("{} G{}/s", three_digits(millions / 1e3), unit);
}

std::string format_percent(double part, double whole) {
  return fmt::format("{:.0f}%", whole > 0 ? 100 * part / whole : 0);
}

}  // namespace millrace::profile
