#include "exec/open_store.hpp"

namespace millrace::exec {

void OpenStore::mark_done(std::int64_t index) {
  if (!done.at(index)) {
    done[index] = true;
    done_px += grid().rect(index).area();
  }
  while (first_unwritten < std::ssize(done) && done[first_unwritten]) {
    ++first_unwritten;
  }
}

void OpenStore::skip_outside(const Rect& wanted) {
  for (std::int64_t index = 0; index < grid().count(); ++index) {
    if (intersection(grid().rect(index), wanted).empty()) {
      mark_done(index);
    }
  }
}

Rect OpenStore::unwritten() const {
  if (done_px == 0) {
    return Rect::of(grid().image);
  }
  Rect rest;
  for (std::int64_t index = 0; index < grid().count(); ++index) {
    rest = done[index] ? rest : bounding(rest, grid().rect(index));
  }
  return rest;
}

}  // namespace millrace::exec
