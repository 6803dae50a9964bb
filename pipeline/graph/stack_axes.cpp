#include "graph/stack_axes.hpp"

#include "core/error.hpp"

namespace millrace::graph {

StackAxes common_axes(StackAxes one, const StackAxes& other) {
  for (const char name : {'T', 'Z'}) {
    const std::int64_t own_size = one.size_along(name);
    const std::int64_t other_size = other.size_along(name);
    if (own_size != other_size && own_size > 1 && other_size > 1) {
      fail(ErrorKind::job, "one image has {} planes along {}, but another has {}", own_size,
           name == 'T' ? 't' : 'z', other_size);
    }
    if (!one.along(name) || other_size > own_size) {
      one.along(name) = other.along(name);
    }
  }
  one.has_plain_pages |= other.has_plain_pages;
  return one;
}

}  // namespace millrace::graph
