#include "formats/tiff/stack_description.hpp"

#include <nlohmann/json.hpp>
#include <vector>

#include "formats/tiff/ome_description.hpp"
#include "formats/tiff/plane_plan.hpp"

namespace millrace::formats::tiff {
namespace {

std::string shape_description(const PlaneGroup& group, Size size) {
  nlohmann::ordered_json json;
  json["shape"] = nlohmann::ordered_json::array();
  std::string names;
  for (const Axis& axis : group.axes) {
    json["shape"].push_back(axis.size);
    names += axis.name;
  }
  json["shape"].insert(json["shape"].end(), {size.height, size.width});
  json["axes"] = names + (group.info.bands > 1 ? "YXS" : "YX");
  if (group.info.bands > 1) {
    json["shape"].push_back(group.info.bands);
  }
  for (const Axis& axis : group.axes) {
    if (axis.step) {
      json["steps"][std::string{axis.name}] = {*axis.step, axis.unit};
    }
  }
  // A TIFF's text is ASCII.
  return json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::vector<std::string> stack_descriptions(const std::string& name, const Stack& stack,
                                            const OutputFormat& format) {
  const auto levels_of = [&](const ImageInfo& info) {
    return plan_plane(name, info, format).levels;
  };
  if (format.layout == Layout::ome) {
    return {ome_description(stack, levels_of)};
  }
  const PlaneGroup& group = stack.groups.front();
  std::vector<std::string> descriptions;
  // The description also lets a plain copy of an array be read back as a measurement.
  const bool is_lone_array = group.planes == 1 && format.layout == Layout::plain &&
                             group.info.metadata.is_array && group.info.kind != ImageKind::picture;
  if (stack.groups.size() == 1 && (!group.axes.empty() || is_lone_array) && !group.info.masked) {
    const int levels = levels_of(group.info);
    for (int level = 0; level < levels; ++level) {
      descriptions.push_back(shape_description(group, halved(group.info.size, level)));
    }
  }
  return descriptions;
}

}  // namespace millrace::formats::tiff
