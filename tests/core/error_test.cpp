#include "core/error.hpp"

#include <filesystem>
#include <new>

#include "tests/support/catch.hpp"

namespace millrace {
namespace {

template <typename Exception>
Error as_error(const Exception& exception) {
  try {
    throw exception;
  } catch (...) {
    return current_error();
  }
}

}  // namespace

TEST_CASE("any exception becomes an error of the fitting kind") {
  CHECK(as_error(Error(ErrorKind::device, "lost")).kind() == ErrorKind::device);
  CHECK(as_error(std::bad_alloc()).kind() == ErrorKind::budget);
  CHECK(as_error(std::logic_error("odd")).kind() == ErrorKind::internal);

  const Error file = as_error(std::filesystem::filesystem_error(
      "open", "a.tif", std::make_error_code(std::errc::permission_denied)));
  CHECK(file.kind() == ErrorKind::file);
  CHECK(std::string(file.what()) == "a.tif: Permission denied");
}

TEST_CASE("a broken expectation is reported as a bug") {
  CHECK_THROWS_WITH(ensure(false, "all is well"),
                    StartsWith("a bug in Millrace at") && EndsWith("expected that all is well"));
}

}  // namespace millrace
