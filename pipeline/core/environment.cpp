#include "core/environment.hpp"

#include <unistd.h>

#include <list>
#include <mutex>
#include <vector>

namespace millrace {
namespace {

/// The C library frees only an array of variables that it has made itself.
void move_environment_to_own_array() {
  // The arrays are never freed, since a thread may read one at any time.
  static auto* const arrays = new std::list<std::vector<char*>>;
  std::vector<char*>& array = arrays->emplace_back();
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    array.push_back(*variable);
  }
  array.push_back(nullptr);
  environ = array.data();
}

}  // namespace

void start_with_stable_environment(const std::function<void()>& start) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  move_environment_to_own_array();
  start();
  // Threads then leave the library's new array long before the next variable is added.
  move_environment_to_own_array();
}

}  // namespace millrace
