#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "stage/parameter.hpp"

namespace millrace::stage {

class Context;
struct Image;

/// What a stage is.
struct Definition {
  std::string name;
  std::string summary;
  std::vector<Parameter> parameters;  ///< A bare value sets the first.
  bool generator = false;             ///< It takes no image.
  /// Adds the stage's operations to the context's graph, and describes their result.
  std::function<Image(Context&)> build;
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

}  // namespace millrace::stage
