#include "graph/registry.hpp"

#include <algorithm>
#include <utility>

namespace millrace::graph {

Registry::Registry(std::vector<Definition> definitions) : definitions_(std::move(definitions)) {
  std::ranges::sort(definitions_, {}, &Definition::name);
}

const Definition* Registry::find(std::string_view name) const {
  const auto found = std::ranges::find(definitions_, name, &Definition::name);
  return found == definitions_.end() ? nullptr : &*found;
}

}  // namespace millrace::graph
