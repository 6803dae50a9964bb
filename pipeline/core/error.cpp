#include "core/error.hpp"

#include <filesystem>
#include <new>

namespace millrace {

void ensure(bool holds, std::string_view expectation, std::source_location where) {
  if (!holds) {
    fail(ErrorKind::internal, "a bug in Millrace at {}:{}: expected that {}", where.file_name(),
         where.line(), expectation);
  }
}

void fail_if_cancelled(const std::stop_token& stop) {
  if (stop.stop_requested()) {
    fail(ErrorKind::cancelled, "{}", cancellation_message);
  }
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::budget, "the system has run out of memory; set a lower host_memory"};
  } catch (const std::filesystem::filesystem_error& error) {
    return {ErrorKind::file, fmt::format("{}: {}", error.path1().string(), error.code().message())};
  } catch (const std::exception& error) {
    return {ErrorKind::internal, fmt::format("unexpected failure: {}", error.what())};
  } catch (...) {
    return {ErrorKind::internal, "unexpected failure of an unknown type"};
  }
}

}  // namespace millrace
