#include "stage/parameter.hpp"

#include "core/error.hpp"

namespace millrace::stage {

const Value& Arguments::value(std::string_view name) const {
  const auto found = values_.find(name);
  ensure(found != values_.end(), "a stage reads only the parameters that have values");
  return found->second;
}

}  // namespace millrace::stage
