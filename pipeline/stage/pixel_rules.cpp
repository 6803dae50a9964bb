#include "stage/pixel_rules.hpp"

namespace millrace::stage {

Parameter edge_parameter() {
  return {.name = "edge",
          .kind = Kind::choice,
          .help = "What lies beyond the image: its edge pixel, its reflection, or 0",
          .fallback = std::string("clamp"),
          .choices = {"clamp", "mirror", "zero"}};
}

Edge edge_argument(const Context& context) {
  const std::string& name = context.arguments().text("edge");
  if (name == "clamp") {
    return {Edge::Mode::clamp};
  }
  return {name == "mirror" ? Edge::Mode::mirror : Edge::Mode::zero};
}

Operand neighbourhood(NodeId node, std::int64_t halo_x_px, std::int64_t halo_y_px, Edge edge) {
  return {node, [=](const Rect& result) { return result.grown(halo_x_px, halo_y_px); }, edge};
}

int weighting_band(const ImageInfo& info) {
  return info.alpha && !info.alpha->associated ? info.alpha->band : -1;
}

NodeId add_average(Context& context, const Image& image, Edge edge, const Average& filter) {
  const int bands = image.info.bands;
  const int alpha_band = weighting_band(image.info);
  const auto rule = [&](const char* function) {
    return Call{"pixel_rules", function, {bands, alpha_band}, 4};
  };
  if (!image.may_be_missing && alpha_band < 0) {
    return filter.apply(image.node, edge);
  }
  if (!image.may_be_missing) {
    const NodeId weighted = context.add({{image.node}}, rule("multiply_by_alpha"));
    return context.add({{filter.apply(weighted, edge)}}, rule("divide_by_alpha"));
  }

  // Beyond a zero edge alpha is 0, so there only alpha itself has any weight.
  edge.ones_begin = alpha_band < 0 ? bands : bands + alpha_band;
  edge.ones_end = alpha_band < 0 ? 2 * bands : edge.ones_begin + 1;
  const NodeId weighted = context.add(image.info.size, 2 * bands, {{image.node}}, rule("weigh"));
  const NodeId sums = filter.apply(weighted, edge);
  const NodeId centre = filter.centre ? filter.centre(image.node) : image.node;
  return context.add({{centre}, {sums}}, rule("renormalise"));
}

std::vector<Argument> tone_arguments(const ImageInfo& info) {
  const bool associated = info.alpha && info.alpha->associated;
  const int alpha_band = info.alpha ? info.alpha->band : -1;
  return {info.bands, alpha_band, static_cast<int>(associated), info.white};
}

}  // namespace millrace::stage
