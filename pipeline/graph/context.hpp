#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/image_info.hpp"
#include "graph/graph.hpp"
#include "graph/registry.hpp"

namespace millrace::graph {

/// The colour space of an image's colour bands, whose values are fractions of white. A file is
/// assumed to be sRGB. Bands that are split off Lab or HSV keep the space, in case they are joined
/// again.
enum class Space { srgb, linear, lab, hsv };

/// An input or a stage's result: its node, and what is known of its values.
struct Image {
  NodeId node = 0;
  ImageInfo info;
  /// Stages and outputs must apply their rules for nodata to this image.
  bool may_be_missing = false;
  /// The job's input has an `unscale` key, which stages must not override.
  bool scale_is_chosen = false;
  /// A formula has turned the image's alpha mask into an ordinary band, and the masked pixels into
  /// nodata.
  bool had_alpha_mask = false;
  Space space = Space::srgb;

  /// The white for colours that a formula makes from this image. It is set if the values are a
  /// quantity, such as a density, whose own white does not suit colours.
  std::optional<double> white_of_colours;

  /// Set if the image is a reduced level that stands in for an input of this size. Only a stage
  /// that calls Context::tolerate_shrinking() is given such an image.
  std::optional<Size> full_size;

  /// Describes a node that computes new values from this image. Labels become a measurement, and
  /// any palette is dropped.
  Image computed_by(NodeId result) const;
  /// Like computed_by(), for a node whose values are still the same quantity, as after a blur. A
  /// measurement keeps its palette, which only says how to display that quantity.
  Image filtered_by(NodeId result) const;
  /// Describes a node whose every sample is one of this image's. Labels stay labels.
  Image selected_by(NodeId result) const;
  /// Like computed_by(), for a result that is another quantity and is stored as floating point.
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
  /// `input` is null if the stage is a generator.
  Context(Graph& graph, std::string label, std::string place, const Arguments& arguments,
          const Image* input, const NamedImages& named, Precision& precision);

  /// Where the job defines the stage, for an error that is raised after it has been built.
  const std::string& place() const { return place_; }
  const std::string& label() const { return label_; }
  const Arguments& arguments() const { return arguments_; }
  bool has_input() const { return input_ != nullptr; }
  const Image& input() const;
  /// Makes input() give this image from now on. References to the earlier input stay valid.
  void replace_input(Image image);
  /// The job's inputs and the earlier results that have names. Take one only through image().
  const NamedImages& named() const { return named_; }
  /// The image that a parameter of the kind `image` or `images` names.
  const Image& image(const std::string& name) const {
    return named_.at(*looked_up_.insert(name).first);
  }
  bool has_looked_up(const std::string& name) const { return looked_up_.contains(name); }
  const Node& node(NodeId id) const { return graph_.at(id); }
  const NodeType& type_of(NodeId id) const { return node(id).type; }
  /// Whether the image will be stored in an integer type, and every valid sample is already a value
  /// of that type. After a blur, an image is still stored as integers but is not yet rounded.
  bool holds_integers(const Image& image) const;
  /// The id that the next node will have.
  NodeId next_id() const { return graph_.size(); }

  NodeId add(Size size, int bands, std::vector<Operand> operands, Call call);
  /// Adds a call whose result has the size and bands of its first operand.
  NodeId add(std::vector<Operand> operands, Call call);
  NodeId add_table(Size size, Table table);
  /// Adds a table and returns a window that shows all of `numbers` as row 0. Unlike a list
  /// argument, a table need not fit in constant memory, and new numbers need no compile.
  Operand add_numbers(std::vector<double> numbers, bool as_floats = false);
  /// Like add_numbers(), for a table that computes its `count` numbers when a pass runs.
  Operand add_row(std::int64_t count, Table table);
  /// Adds a node that reads an atlas, a ring or the results of a caller's function, to which the
  /// planner gives a store.
  NodeId add_read(Size size, int bands, Read read);
  NodeId add_crop(NodeId from, const Rect& part);
  /// Makes the report give a result of one of the stage's reductions.
  void report(NodeId reduction, Finding finding);
  /// Gives the node of the stage's result the kind that the stage has described.
  void set_result_kind(const Image& result);

  /// The job's real type, for a result that must keep all of the job's precision.
  SampleType float_type() const { return precision_.type; }
  /// Makes the job compute in float64, unless it has asked for float32.
  void prefer_float64();

  /// Records that the result differs from the one that the first revision of the rules gave.
  void mark_revised() { revision_ = Revision::second; }
  Revision revision() const { return revision_; }
  /// Records a value that the image's kind has put in place of a parameter's declared default.
  void record_choice(std::string choice) { choice_ = std::move(choice); }
  const std::string& choice() const { return choice_; }

  /// Says that a level of the stage's input would do, if it is at most `factor` times smaller.
  void tolerate_shrinking(double factor) { tolerated_shrinking_ = factor; }
  double tolerated_shrinking() const { return tolerated_shrinking_; }

  /// A message that the stage has given before is dropped.
  void warn(std::string message);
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
  mutable std::set<std::string> looked_up_;
  double tolerated_shrinking_ = 1;
  Precision& precision_;
  Revision revision_ = Revision::first;
  std::string choice_;
  std::vector<std::string> warnings_;
};

}  // namespace millrace::graph
