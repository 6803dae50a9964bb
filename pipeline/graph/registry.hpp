#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/parameter.hpp"

namespace millrace::graph {

class Context;
struct Image;

/// What a stage works on.
enum class Takes {
  image,
  one_band,
  nothing,           ///< It is a generator.
  image_or_nothing,  ///< It is a generator if it is given a `width`.
};

/// What a stage is. The help, the JSON Schema and the manual's reference are made from this.
struct Definition {
  std::string name;
  std::string summary;
  std::vector<Parameter> parameters;  ///< A bare value sets the first.
  Takes takes = Takes::image;
  std::string result;   ///< Its type, in words. Empty if it is the input's.
  std::string same_as;  ///< What gives the same pixels, as Markdown. It may be empty.
  /// What may follow the stage's name, with one for each of its methods. The first is shown to
  /// users, and the contract tests run them all, in a job with two inputs of one size: `input`,
  /// which is RGB, and `grey`, which a stage of one band gets.
  std::vector<std::string> examples;
  /// Adds the stage's operations to the context's graph, and describes their result.
  std::function<Image(Context&)> build;

  bool generates(const Arguments& arguments) const {
    return takes == Takes::nothing || (takes == Takes::image_or_nothing && arguments.has("width"));
  }
};

/// The stages that a job may name.
class Registry {
 public:
  explicit Registry(std::vector<Definition> definitions);

  /// Null if there is no such stage. The pointer lives as long as the registry.
  const Definition* find(std::string_view name) const;
  /// In order of name.
  const std::vector<Definition>& all() const { return definitions_; }

 private:
  std::vector<Definition> definitions_;
};

}  // namespace millrace::graph
