#include <fmt/format.h>
#include <pugixml.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <sstream>

#include "formats/tiff/metadata_tags.hpp"

namespace millrace::formats::tiff {
namespace {

// GDAL escapes a value once more than XML asks for.
std::string escaped_item(std::string_view value) {
  pugi::xml_document document;
  document.append_child(pugi::node_pcdata).set_value(value.data(), value.size());
  std::ostringstream text;
  document.print(text, "", pugi::format_raw);
  return text.str();
}

std::string unescaped_item(const std::string& value) {
  pugi::xml_document document;
  const bool is_escaped =
      value.find('<') == std::string::npos &&
      document.load_string(value.c_str(), pugi::parse_fragment | pugi::parse_escapes);
  return is_escaped ? document.child_value() : value;
}

/// Whether an item describes how the input was stored, and so would be false in an output.
bool is_about_storage(std::string_view domain, std::string_view name) {
  return domain == "IMAGE_STRUCTURE" || domain == "TILING_SCHEME" || domain == "rio_overview" ||
         name == "OVR_RESAMPLING_ALG";
}

/// Returns false if the value does not suit the role.
bool read_role(std::string_view role, const std::string& value, BandMetadata& band) {
  if (role == "scale" || role == "offset") {
    const std::optional<double> number = parse_gdal_number(value);
    if (!number || !std::isfinite(*number)) {
      return false;
    }
    (role == "scale" ? band.scale : band.offset) = *number;
  } else if (role == "description") {
    band.name = value;
  } else if (role == "unittype") {
    band.unit = value;
  } else if (role == "colorinterp") {
    band.colour_role = value;
  }
  return true;
}

bool read_item(const pugi::xml_node& item, int bands, Metadata& metadata) {
  const std::string name = item.attribute("name").value();
  const std::string domain = item.attribute("domain").value();
  const std::string_view role = item.attribute("role").value();
  const std::string value = unescaped_item(item.child_value());
  const bool is_statistic = name.starts_with("STATISTICS_");
  const int sample = item.attribute("sample").as_int(-1);
  if (is_about_storage(domain, name) || sample >= bands) {
    return true;
  }
  if (sample < 0) {
    if (!is_statistic) {
      metadata.items[domain][name] = value;
    }
    return true;
  }
  metadata.bands.resize(bands);
  BandMetadata& band = metadata.bands[sample];
  if (!role.empty()) {
    return read_role(role, value, band);
  }
  (is_statistic ? band.statistics : band.items[domain])[name] = value;
  return true;
}

pugi::xml_node add_item(pugi::xml_node root, const std::string& name, std::string_view value,
                        std::optional<std::size_t> band) {
  pugi::xml_node item = root.append_child("Item");
  item.append_attribute("name") = name.c_str();
  if (band) {
    item.append_attribute("sample") = *band;
  }
  item.text() = escaped_item(value).c_str();
  return item;
}

void add_items(pugi::xml_node root, const Items& items, std::optional<std::size_t> band) {
  for (const auto& [domain, properties] : items) {
    for (const auto& [name, value] : properties) {
      pugi::xml_node item = add_item(root, name, value, band);
      if (!domain.empty()) {
        item.append_attribute("domain") = domain.c_str();
      }
    }
  }
}

void add_band(pugi::xml_node root, const BandMetadata& band, std::size_t index) {
  const auto add_role = [&](const char* name, const char* role, const std::string& value) {
    if (!value.empty()) {
      add_item(root, name, value, index).append_attribute("role") = role;
    }
  };
  add_items(root, band.items, index);
  add_items(root, {{"", band.statistics}}, index);
  if (band.is_scaled()) {
    add_role("OFFSET", "offset", fmt::format("{}", band.offset));
    add_role("SCALE", "scale", fmt::format("{}", band.scale));
  }
  add_role("UNITTYPE", "unittype", band.unit);
  add_role("DESCRIPTION", "description", band.name);
  add_role("COLORINTERP", "colorinterp", band.colour_role);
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

bool read_gdal_metadata(std::string_view xml, int bands, Metadata& metadata) {
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), xml.size(), pugi::parse_default, pugi::encoding_utf8)) {
    return xml.empty();
  }
  bool is_whole = true;
  for (const pugi::xml_node& item : document.child("GDALMetadata").children("Item")) {
    is_whole = read_item(item, bands, metadata) && is_whole;
  }
  return is_whole;
}

std::string gdal_metadata_xml(const Metadata& metadata) {
  pugi::xml_document document;
  const pugi::xml_node root = document.append_child("GDALMetadata");
  add_items(root, metadata.items, std::nullopt);
  for (std::size_t index = 0; index < metadata.bands.size(); ++index) {
    add_band(root, metadata.bands[index], index);
  }
  std::ostringstream xml;
  if (!root.first_child().empty()) {
    root.print(xml, "  ");
  }
  return xml.str();
}

}  // namespace millrace::formats::tiff
