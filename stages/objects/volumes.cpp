#include "stages/objects/volumes.hpp"

#include <memory>
#include <utility>

namespace millrace::stages {

using namespace graph;

Parameter connectivity_parameter() {
  return {.name = "connectivity",
          .kind = Kind::integer,
          .help = "Neighbours differ along at most this many axes, so 1 leaves out diagonals",
          .fallback = 1.0,
          .minimum = 1,
          .maximum = 3};
}

int connectivity_argument(const Context& context) {
  return static_cast<int>(context.arguments().integer("connectivity"));
}

Parameter area_parameter(std::string name, std::string help) {
  return {.name = std::move(name),
          .kind = Kind::integer,
          .help = std::move(help),
          .minimum = 1,
          .maximum = static_cast<double>(max_area_px)};
}

bool has_zero_as_nodata(const Context& context) {
  const Node* node = &context.node(context.input().node);
  const auto only_moves = [](const Node& each) {
    const auto* call = std::get_if<Call>(&each.operation);
    return each.operands.size() == 1 && (call == nullptr || call->only_moves);
  };
  while (only_moves(*node)) {
    node = &context.node(node->operands.front().node);
  }
  const auto* read = std::get_if<Read>(&node->operation);
  return read != nullptr && read->nodata == 0;
}

NodeId add_mask_codes(Context& context, objects::MaskCode for_nodata) {
  return context.add({{context.input().node}}, {.file = "objects",
                                                .function = "mask_codes",
                                                .arguments = {static_cast<int>(for_nodata)},
                                                .type = NodeType{SampleType::uint8, false}});
}

NodeId add_volume_function(Context& context, NodeId source, objects::SharedFunction function,
                           SampleType result_type) {
  const StackAxes axes = context.node(source).axes;
  if (axes.has_plain_pages && axes.size_along('Z') > 1) {
    context.warn("each page is taken alone; if they are slices, give the input axes: ZYX");
  }
  const auto ring = std::make_shared<const PlaneRing>(
      PlaneRing{.source = source,
                .use = PlaneRing::Use::volume,
                .span = axes.has_plain_pages ? 1 : axes.size_along('Z'),
                .function = std::move(function),
                .place = context.place() + ": " + context.label()});
  return context.add_read(
      context.node(source).size, 1,
      {.type = result_type,
       .planes = std::make_shared<const PlaneWindow>(PlaneWindow{.ring = ring, .axes = axes})});
}

Image add_labelling(Context& context, NodeId source, objects::SharedFunction function) {
  context.prefer_float64();
  return new_quantity(context.input(),
                      add_volume_function(context, source, std::move(function), SampleType::uint32),
                      SampleType::uint32, ImageKind::labels);
}

Image add_repainting(Context& context,
                     const std::function<objects::SharedFunction(SampleType)>& function_for) {
  const Image& input = context.input();
  const NodeType type = context.type_of(input.node);
  const SampleType exact = type.exact_type(context.float_type());
  NodeId result = add_volume_function(context, input.node, function_for(exact), exact);
  if (context.type_of(result) != type) {
    result = context.add(
        {{result}},
        {.file = "objects", .function = "copy_sample", .only_moves = true, .type = type});
  }
  return input.selected_by(result);
}

Image new_quantity(const Image& model, NodeId node, SampleType type, ImageKind kind) {
  Image image{.node = node,
              .info = {.size = model.info.size, .type = type, .white = default_white(type)}};
  ImageInfo& info = image.info;
  info.kind = kind;
  info.revision = model.info.revision;
  info.metadata = model.computed_by(node).info.metadata;
  info.metadata.bands.clear();
  info.metadata.is_min_white = false;
  info.metadata.forget_quantities();
  return image;
}

}  // namespace millrace::stages
