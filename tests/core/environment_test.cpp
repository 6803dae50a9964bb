#include "core/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "tests/support/catch.hpp"

namespace millrace {

// NOLINTBEGIN(concurrency-mt-unsafe): the test has one thread.
TEST_CASE("a library that adds a variable leaves the array that other threads may be reading") {
  setenv("MILLRACE_TEST_EARLIER", "1", 1);
  for (const char* name : {"MILLRACE_TEST_FIRST", "MILLRACE_TEST_SECOND"}) {
    start_with_stable_environment([&] {
      char** const being_read = environ;
      std::vector<char*> variables;
      do {
        variables.push_back(being_read[variables.size()]);
      } while (variables.back() != nullptr);
      setenv(name, "added", 1);
      CHECK(environ != being_read);
      CHECK(std::equal(variables.begin(), variables.end(), being_read));
    });
    CHECK(std::string_view(std::getenv(name)) == "added");
  }
  CHECK(std::string_view(std::getenv("MILLRACE_TEST_EARLIER")) == "1");
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace millrace
