#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "storage/file.hpp"

namespace millrace::server {

/// Only one process at a time has one for a path. It ends with that process, however that ends.
class LockFile {
 public:
  enum class Waiting { no, yes };

  LockFile(const std::filesystem::path& path, Waiting waiting)
      : file_(open(path.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600), path) {
    if (file_.descriptor() < 0) {
      file_.fail_to("create");
    }
    const int operation = waiting == Waiting::yes ? LOCK_EX : LOCK_EX | LOCK_NB;
    if (TEMP_FAILURE_RETRY(flock(file_.descriptor(), operation)) != 0) {
      if (errno == EWOULDBLOCK) {
        file_.fail("another server is using this state; stop it, or choose another --state");
      }
      file_.fail_to("lock");
    }
  }

 private:
  storage::File file_;
};

}  // namespace millrace::server
