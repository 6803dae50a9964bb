#include "server/system.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <random>

#include "api/json.hpp"

namespace millrace::server {

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

std::string ascii_quoted(std::string_view text) {
  return Json(text).dump(-1, ' ', true, Json::error_handler_t::replace);
}

void log_line(std::string_view line) {
  std::fputs(fmt::format("millrace: {}\n", line).c_str(), stderr);
}

void interruptible_sleep(double seconds, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(seconds),
                                         [] { return false; });
}

storage::File lock_file(const std::filesystem::path& path, LockWait wait) {
  storage::File file(open(path.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600), path);
  if (file.descriptor() < 0) {
    file.fail_to("create");
  }
  const int operation = wait == LockWait::yes ? LOCK_EX : LOCK_EX | LOCK_NB;
  if (TEMP_FAILURE_RETRY(flock(file.descriptor(), operation)) != 0) {
    if (errno == EWOULDBLOCK) {
      file.fail("another server is using this state; stop it, or choose another --state");
    }
    file.fail_to("lock");
  }
  return file;
}

}  // namespace millrace::server
