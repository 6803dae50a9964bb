#include "parameter_default.hpp"

#include <algorithm>
#include <iterator>
#include <variant>

namespace millrace::cli {

Json default_json(const graph::Parameter& parameter) {
  if (!parameter.fallback) {
    return {};
  }
  if (const auto* number = std::get_if<double>(&*parameter.fallback)) {
    return number_json(*number);
  }
  return std::visit(
      []<typename Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, graph::File>) {
          return Json(value.name);
        } else if constexpr (std::is_same_v<Value, std::vector<double>>) {
          Json list = Json::array();
          std::ranges::transform(value, std::back_inserter(list), number_json);
          return list;
        } else {
          return Json(value);
        }
      },
      *parameter.fallback);
}

std::string presence(const graph::Parameter& parameter) {
  const Json fallback = default_json(parameter);
  if (fallback.is_null()) {
    return parameter.required ? "required" : "optional";
  }
  return "default " + (fallback.is_string() ? fallback.get<std::string>() : fallback.dump());
}

}  // namespace millrace::cli
