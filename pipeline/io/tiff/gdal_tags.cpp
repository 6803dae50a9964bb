#include "io/tiff/gdal_tags.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <string>

namespace millrace::io::tiff {
namespace {

/// Whether an item with the attribute `role` has a value other than `neutral`.
bool has_item_other_than(std::string_view metadata, std::string_view role, double neutral) {
  constexpr std::size_t nowhere = std::string_view::npos;
  for (std::size_t at = metadata.find(role); at != nowhere; at = metadata.find(role, at)) {
    const std::size_t before = metadata.find('>', at);
    at = metadata.find('<', before);
    if (at != nowhere &&
        parse_gdal_number(metadata.substr(before + 1, at - before - 1)) != neutral) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<double> parse_gdal_number(std::string_view text) {
  using Limits = std::numeric_limits<double>;
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n+"), text.size()));
  std::string number(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
  std::ranges::replace(number, ',', '.');
  const double sign = number.starts_with('-') ? -1 : 1;

  // Older Windows programs wrote 1.#INF, 1.#QNAN and -1.#IND.
  if (number.find("1.#") != std::string::npos) {
    return number.ends_with("INF") ? sign * Limits::infinity() : Limits::quiet_NaN();
  }
  double value = 0;
  const char* const end = number.data() + number.size();
  const auto [stop, error] = std::from_chars(number.data(), end, value);
  // Written with 15 digits, the largest double rounds to a number above itself.
  if (error == std::errc::result_out_of_range && number.ends_with("+308")) {
    return sign * Limits::max();
  }
  return error == std::errc{} && stop == end ? std::optional(value) : std::nullopt;
}

bool states_scale_or_offset(std::string_view metadata) {
  return has_item_other_than(metadata, R"(role="scale")", 1) ||
         has_item_other_than(metadata, R"(role="offset")", 0);
}

}  // namespace millrace::io::tiff
