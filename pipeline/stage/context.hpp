#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/image_info.hpp"
#include "stage/graph.hpp"
#include "stage/parameter.hpp"

namespace millrace::stage {

/// What the colour bands hold, as fractions of white. A file's are taken for sRGB. Lab and HSV
/// stay with bands that are split off, for when they are joined again.
enum class Space { srgb, linear, lab, hsv };

/// An input or a stage's result: its node, and what is known of its values.
struct Image {
  NodeId node = 0;
  ImageInfo info;
  bool may_be_missing = false;   ///< A sample may be nodata.
  bool whole_numbers = false;    ///< Every valid sample is a value of the integer type.
  bool scale_is_chosen = false;  ///< Its input has an `unscale` key.
  Space space = Space::srgb;

  /// This description, for a node that computes new values from this image.
  Image computed_by(NodeId result) const;
  /// The same for a stage whose result is float32, and another quantity.
  Image float32_by(NodeId result) const;
};

using NamedImages = std::map<std::string, Image, std::less<>>;

/// What a stage sees while it builds its part of the graph. It reports a user's mistake by
/// throwing ErrorKind::job, and the planner adds the place.
class Context {
 public:
  /// `input` is null for a generator.
  Context(Graph& graph, std::string label, std::string place, const Arguments& arguments,
          const Image* input, const NamedImages& named);

  /// Where the stage was written, for a message that it gives after it is built.
  const std::string& place() const { return place_; }
  const Arguments& arguments() const { return arguments_; }
  bool has_input() const { return input_ != nullptr; }
  const Image& input() const;
  /// The job's inputs and the earlier results that have names.
  const NamedImages& named() const { return named_; }
  /// The one that a parameter of the kind `image` or `images` has named.
  const Image& image(const std::string& name) const { return named_.at(name); }
  const Node& node(NodeId id) const { return graph_.at(id); }
  /// The id that the next node will have.
  NodeId next_id() const { return graph_.size(); }

  NodeId add(Size size, int bands, std::vector<Operand> operands, Call call);
  /// A call whose result has the size and bands of its first operand.
  NodeId add(std::vector<Operand> operands, Call call);
  NodeId add_table(Size size, Table table);
  /// A window that always shows all of `numbers`, as row 0. It is for those that may not fit in
  /// constant memory, or that should cost no compile.
  Operand add_numbers(std::vector<double> numbers, bool as_floats = false);
  /// The same for a table of `count` numbers.
  Operand add_row(std::int64_t count, Table table);
  NodeId add_crop(NodeId from, const Rect& part);

  void warn(std::string message) { warnings_.push_back(std::move(message)); }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  Graph& graph_;
  std::string label_;
  std::string place_;
  const Arguments& arguments_;
  const Image* input_;
  const NamedImages& named_;
  std::vector<std::string> warnings_;
};

}  // namespace millrace::stage
