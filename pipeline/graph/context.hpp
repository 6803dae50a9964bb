#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/image_info.hpp"
#include "graph/graph.hpp"
#include "graph/registry.hpp"

namespace millrace::graph {

/// What the colour bands hold, as fractions of white. A file's are taken for sRGB. Lab and HSV
/// stay with bands that are split off, for when they are joined again.
enum class Space { srgb, linear, lab, hsv };

/// An input or a stage's result: its node, and what is known of its values.
struct Image {
  NodeId node = 0;
  ImageInfo info;
  bool may_be_missing = false;   ///< A sample may be nodata.
  bool scale_is_chosen = false;  ///< Its input has an `unscale` key.
  /// A formula has made an ordinary band of its alpha mask, and its missing pixels are nodata.
  bool had_alpha_mask = false;
  Space space = Space::srgb;

  /// Set if the values are a quantity, such as a density, whose white says nothing about colours
  /// that a formula makes from them. It is the white that those colours get.
  std::optional<double> white_of_colours;

  /// This description, for a node that computes new values from this image. Labels become a
  /// measurement, and lose their palette.
  Image computed_by(NodeId result) const;
  /// The same for a node whose values are still this image's quantity, as after a blur. A
  /// measurement keeps its palette, which only says how to display that quantity.
  Image filtered_by(NodeId result) const;
  /// This description, for a node whose every sample is one of this image's. Labels stay labels.
  Image selected_by(NodeId result) const;
  /// The same for a stage whose result is of a floating-point type, and another quantity.
  Image float_by(NodeId result, SampleType type = SampleType::float32) const;
};

using NamedImages = std::map<std::string, Image, std::less<>>;

/// The floating-point type in which a job computes.
struct Precision {
  SampleType type = SampleType::float32;
  bool is_automatic = true;  ///< The job leaves the choice open, so a stage may raise it.
};

/// What a stage sees while it builds its part of the graph. It reports a user's mistake by
/// throwing ErrorKind::job, and the planner adds the place.
class Context {
 public:
  /// `input` is null for a generator.
  Context(Graph& graph, std::string label, std::string place, const Arguments& arguments,
          const Image* input, const NamedImages& named, Precision& precision);

  /// Where the stage was written, for a message that it gives after it is built.
  const std::string& place() const { return place_; }
  const Arguments& arguments() const { return arguments_; }
  bool has_input() const { return input_ != nullptr; }
  const Image& input() const;
  /// Makes input() give this image from now on. References to the earlier input stay valid.
  void replace_input(Image image);
  /// The job's inputs and the earlier results that have names.
  const NamedImages& named() const { return named_; }
  /// The one that a parameter of the kind `image` or `images` has named.
  const Image& image(const std::string& name) const { return named_.at(name); }
  const Node& node(NodeId id) const { return graph_.at(id); }
  const NodeType& type_of(NodeId id) const { return node(id).type; }
  /// Whether the image will be stored in an integer type, and every valid sample is already a value
  /// of that type. After a blur, an image is still stored as integers but is not yet rounded.
  bool holds_integers(const Image& image) const;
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
  /// Gives the node of the stage's result the kind that the stage has described.
  void set_result_kind(const Image& result);

  /// The type of a result that must hold whatever the job's precision does.
  SampleType float_type() const { return precision_.type; }
  /// Makes the job compute in float64, unless it has asked for float32.
  void prefer_float64();

  /// Says that the result differs from what the first revision of the rules gave.
  void mark_revised() { revision_ = Revision::second; }
  Revision revision() const { return revision_; }
  /// Records a value that the image's kind has put in place of a parameter's declared default.
  void record_choice(std::string choice) { choice_ = std::move(choice); }
  const std::string& choice() const { return choice_; }

  void warn(std::string message) { warnings_.push_back(std::move(message)); }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  Graph& graph_;
  NodeId first_node_;
  std::string label_;
  std::string place_;
  const Arguments& arguments_;
  const Image* input_;
  std::list<Image> replaced_inputs_;
  const NamedImages& named_;
  Precision& precision_;
  Revision revision_ = Revision::first;
  std::string choice_;
  std::vector<std::string> warnings_;
};

}  // namespace millrace::graph
