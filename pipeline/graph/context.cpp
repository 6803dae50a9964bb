#include "graph/context.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "core/error.hpp"

namespace millrace::graph {

Image Image::computed_by(NodeId result) const {
  Image image = *this;
  image.node = result;
  if (info.kind == ImageKind::labels) {
    image.info.kind = ImageKind::measurement;
  }
  image.info.metadata.palette.clear();
  image.info.metadata.forget_statistics();
  return image;
}

Image Image::filtered_by(NodeId result) const {
  Image image = computed_by(result);
  if (info.kind == ImageKind::measurement) {
    image.info.metadata.palette = info.metadata.palette;
  }
  return image;
}

Image Image::selected_by(NodeId result) const {
  Image image = info.kind == ImageKind::labels ? *this : filtered_by(result);
  image.node = result;
  image.info.metadata.forget_statistics();
  return image;
}

Image Image::float_by(NodeId result, SampleType type) const {
  Image image = computed_by(result);
  image.info.type = type;
  image.info.nodata = NAN;
  image.info.metadata.forget_quantities();
  return image;
}

Context::Context(Graph& graph, std::string label, std::string place, const Arguments& arguments,
                 const Image* input, const NamedImages& named, Precision& precision)
    : graph_(graph),
      first_node_(graph.size()),
      label_(std::move(label)),
      place_(std::move(place)),
      arguments_(arguments),
      input_(input),
      named_(named),
      precision_(precision) {}

const Image& Context::input() const {
  ensure(input_ != nullptr, "a generator reads no input");
  return *input_;
}

void Context::replace_input(Image image) {
  input_ = &replaced_inputs_.emplace_back(std::move(image));
}

bool Context::holds_integers(const Image& image) const {
  const NodeType& type = type_of(image.node);
  return !traits(image.info.type).is_float &&
         common_type(type, {image.info.type}).integer == image.info.type;
}

void Context::prefer_float64() {
  if (precision_.is_automatic) {
    precision_.type = SampleType::float64;
  }
}

NodeId Context::add(Size size, int bands, std::vector<Operand> operands, Call call) {
  return add_node(graph_, {label_, size, bands, std::move(operands), std::move(call)});
}

NodeId Context::add(std::vector<Operand> operands, Call call) {
  const Node& first = node(operands.at(0).node);
  return add(first.size, first.bands, std::move(operands), std::move(call));
}

NodeId Context::add_table(Size size, Table table) {
  return add_node(graph_, {label_, size, 1, {}, std::move(table)});
}

Operand Context::add_numbers(std::vector<double> numbers, bool as_floats) {
  const std::int64_t count = std::ssize(numbers);
  const auto shared = std::make_shared<const std::vector<double>>(std::move(numbers));
  return add_row(count, {.fill =
                             [shared](const Rect&, std::span<double> values) {
                               std::ranges::copy(*shared, values.begin());
                             },
                         .as_floats = as_floats});
}

Operand Context::add_row(std::int64_t count, Table table) {
  const Rect whole{0, 0, count, 1};
  return {add_table(whole.size(), std::move(table)), [whole](const Rect&) { return whole; }};
}

NodeId Context::add_read(Size size, int bands, Read read) {
  return add_node(graph_, {label_, size, bands, {}, std::move(read)});
}

NodeId Context::add_crop(NodeId from, const Rect& part) {
  ensure(Rect::of(node(from).size).contains(part), "a crop lies inside its image");
  return add_node(graph_, {label_, part.size(), node(from).bands, {{from}}, Shift{part.x, part.y}});
}

void Context::report(NodeId reduction, Finding finding) {
  std::get<Call>(graph_.at(reduction).operation)
      .routine.value()
      .counters.findings.push_back(std::move(finding));
}

void Context::warn(std::string message) {
  if (std::ranges::find(warnings_, message) == warnings_.end()) {
    warnings_.push_back(std::move(message));
  }
}

void Context::set_result_kind(const Image& result) {
  if (result.node >= first_node_) {
    graph_[result.node].kind = result.info.kind;
  }
}

}  // namespace millrace::graph
