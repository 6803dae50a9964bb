#include "job/image_names.hpp"

#include <algorithm>

#include "job/values.hpp"

namespace millrace::job {

void ImageNames::add(const std::string& name, const Place& place) {
  if (!name.empty() && std::ranges::find(names_, name) != names_.end()) {
    refuse(place, "another image is already named {}; choose a new name", in_quotes(name));
  }
  names_.push_back(name);
}

ImageIndex ImageNames::find(const Node& node) const {
  const auto found = std::ranges::find(names_, node.text);
  if (node.text.empty() || found == names_.end()) {
    std::vector<std::string> named = names_;
    std::erase(named, "");
    refuse_value(node, fmt::format("the name of an input or of an earlier result ({})",
                                   named.empty() ? "name one with \"as\"" : comma_list(named)));
  }
  return found - names_.begin();
}

}  // namespace millrace::job
