#include "graph/registry.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/image_info.hpp"

namespace millrace::graph {

Parameter pixels_parameter(std::string name, int minimum, std::string help, bool required) {
  return {.name = std::move(name),
          .kind = Kind::integer,
          .help = std::move(help),
          .required = required,
          .minimum = static_cast<double>(minimum),
          .maximum = max_side_px};
}

const Value& Arguments::value(std::string_view name) const {
  const auto found = values_.find(name);
  ensure(found != values_.end(), "a stage reads only the parameters that have values");
  return found->second;
}

Registry::Registry(std::vector<Definition> definitions) : definitions_(std::move(definitions)) {
  std::ranges::sort(definitions_, {}, &Definition::name);
}

const Definition* Registry::find(std::string_view name) const {
  const auto found = std::ranges::find(definitions_, name, &Definition::name);
  return found == definitions_.end() ? nullptr : &*found;
}

}  // namespace millrace::graph
