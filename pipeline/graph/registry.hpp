#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/blob.hpp"
#include "core/path_sandbox.hpp"

namespace millrace::graph {

using Matrix = std::vector<std::vector<double>>;

/// A file that a job names. It is read when the job is checked, so a batch sees one version of it.
struct File {
  std::string name;
  /// The file's content. For Parameter::is_opened_by_name, only its size and time of change.
  Blob bytes;
  std::shared_ptr<const PathSandbox> sandbox;  ///< Where the file and all that it names must lie.
};

template <typename Entry>
using Named = std::map<std::string, Entry>;

/// The kind of a parameter. Each comment names the alternative of Value that holds it.
enum class Kind {
  integer,        ///< double
  number,         ///< double; always finite
  boolean,        ///< bool
  choice,         ///< string: one of Parameter::choices
  text,           ///< string
  image,          ///< string: the name of an input or of an earlier result
  images,         ///< vector<string>: such names, never empty
  texts,          ///< vector<string>: one text or a list of them, never empty
  numbers,        ///< vector<double>: Parameter::count of them, or else one or a list
  integers,       ///< vector<double>: one whole number or a list of them, never empty
  matrix,         ///< Matrix: rows of one length, never empty
  file,           ///< File
  named_numbers,  ///< Named<double>; each name is an identifier
  tables,         ///< Named<vector<double>>: lists or files of numbers, never empty
};

using Value = std::variant<double, bool, std::string, std::vector<std::string>, std::vector<double>,
                           Matrix, File, Named<double>, Named<std::vector<double>>>;

/// The only declaration of a parameter. A job's checks, the help and the schema all come from it.
struct Parameter {
  std::string name;
  Kind kind = Kind::number;
  std::string help;
  bool required = false;
  std::optional<Value> fallback;  ///< The default value.
  double minimum = -std::numeric_limits<double>::infinity();
  double maximum = std::numeric_limits<double>::infinity();
  bool above_minimum = false;  ///< The minimum itself is out of range.
  /// The words that a `choice` accepts. A parameter of another kind accepts them as well as its
  /// usual values, and then holds a string.
  std::vector<std::string> choices;
  int count = 0;
  bool is_code = false;     ///< The value is code to run, so a server accepts it only from presets.
  bool is_formula = false;  ///< The value is text that may name other images.
  bool is_opened_by_name = false;  ///< The value is a file of any size, which the stage opens.
  /// A list of integers may have names of bands too. It then holds all its items as texts.
  bool takes_names = false;
  bool may_be_empty = false;  ///< A list of texts may have no item.
};

/// Declares a parameter that is a position or a length in pixels.
Parameter pixels_parameter(std::string name, int minimum, std::string help, bool required = false);

/// The checked values of one use of a stage, with the defaults filled in.
class Arguments {
 public:
  void set(const std::string& name, Value value) { values_[name] = std::move(value); }

  void set_default(const std::string& name, Value value) {
    set(name, std::move(value));
    defaults_.insert(name);
  }
  /// Whether the value is the declared fallback because the job gave none.
  bool is_default(std::string_view name) const { return defaults_.contains(name); }
  bool has(std::string_view name) const { return values_.contains(name); }
  /// Whether the value is one of the parameter's choices, which text() then gives.
  bool is_choice(std::string_view name) const {
    return std::holds_alternative<std::string>(value(name));
  }
  bool has_names(std::string_view name) const {
    return std::holds_alternative<std::vector<std::string>>(value(name));
  }
  double number(std::string_view name) const { return get<double>(name); }
  std::int64_t integer(std::string_view name) const {
    return static_cast<std::int64_t>(number(name));
  }
  bool flag(std::string_view name) const { return get<bool>(name); }
  const std::string& text(std::string_view name) const { return get<std::string>(name); }
  const std::vector<std::string>& texts(std::string_view name) const {
    return get<std::vector<std::string>>(name);
  }
  const std::vector<double>& numbers(std::string_view name) const {
    return get<std::vector<double>>(name);
  }
  const Matrix& matrix(std::string_view name) const { return get<Matrix>(name); }
  const File& file(std::string_view name) const { return get<File>(name); }
  const Named<double>& named_numbers(std::string_view name) const {
    return get<Named<double>>(name);
  }
  const Named<std::vector<double>>& tables(std::string_view name) const {
    return get<Named<std::vector<double>>>(name);
  }
  const std::map<std::string, Value, std::less<>>& values() const { return values_; }

 private:
  const Value& value(std::string_view name) const;

  template <typename Alternative>
  const Alternative& get(std::string_view name) const {
    return std::get<Alternative>(value(name));
  }

  std::map<std::string, Value, std::less<>> values_;
  std::set<std::string, std::less<>> defaults_;
};

class Context;
struct Image;

/// What a stage works on.
enum class Takes {
  image,
  one_band,
  nothing,           ///< The stage is a generator.
  image_or_nothing,  ///< The stage is a generator if it is given a `width`.
};

/// The declaration of a stage. The help, the JSON Schema and the manual's reference are made from
/// it.
struct Definition {
  std::string name;
  std::string summary;
  std::vector<Parameter> parameters;  ///< A bare value sets the first.
  Takes takes = Takes::image;
  std::string result;  ///< The result's sample type, in words. Empty if it is the input's.
  /// Another program's function that gives the same pixels, as Markdown. It may be empty.
  std::string same_as;
  /// Examples of the stage's arguments in YAML, one for each of its methods. The first is shown to
  /// users. The contract tests run them all in a job with two inputs of one size: `input`, which is
  /// RGB, and `grey`, which a stage of one band gets. They have pixels of 10 m in a UTM zone, and
  /// `field.geojson` covers a part of them.
  std::vector<std::string> examples;
  bool takes_volumes = false;  ///< The stage keeps whole volumes in temporary files.
  /// Adds the stage's operations to the context's graph, and describes their result.
  std::function<Image(Context&)> build;
  bool is_callers = false;  ///< The calling program defines the stage, so no recipe describes it.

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
  /// The stages in order of name.
  const std::vector<Definition>& all() const { return definitions_; }

 private:
  std::vector<Definition> definitions_;
};

}  // namespace millrace::graph
