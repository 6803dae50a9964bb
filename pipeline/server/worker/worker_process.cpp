#include "server/worker/worker_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

namespace millrace::server {
namespace {

[[noreturn]] void fail_to_start(int error) {
  fail(ErrorKind::device, "cannot start a worker: {}", std::generic_category().message(error));
}

/// The worker gets a process group of its own, so that Ctrl-C reaches only the server.
pid_t spawn_worker(int socket) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, socket);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

  // Block the signals that a write can raise, so that none kills or suspends the worker.
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGTTOU}) {
    sigaddset(&blocked, signal);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  std::array<std::string, 3> texts{"millrace", "worker", std::to_string(socket)};
  const std::array<char*, 4> arguments{texts[0].data(), texts[1].data(), texts[2].data()};
  pid_t id = 0;
  // /proc/self/exe is the running program, even after an upgrade has replaced its file.
  const int error =
      posix_spawn(&id, "/proc/self/exe", &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    fail_to_start(error);
  }
  return id;
}

WorkerExit describe_exit(int status) {
  if (!WIFSIGNALED(status)) {
    return {fmt::format("it exited with status {}", WEXITSTATUS(status)), true};
  }
  const int signal = WTERMSIG(status);
  if (signal == SIGKILL) {
    return {"it got SIGKILL, as when the system runs out of memory"};
  }
  const char* name = sigabbrev_np(signal);
  return {name != nullptr ? fmt::format("it got SIG{} ({})", name, sigdescr_np(signal))
                          : fmt::format("it got signal {}", signal),
          signal != SIGTERM && signal != SIGINT && signal != SIGHUP};
}

}  // namespace

WorkerProcess::WorkerProcess() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_to_start(errno);
  }
  channel_.emplace(storage::File(ends[0], "the worker"));
  const storage::File child_end(ends[1], "the server");
  id_ = spawn_worker(child_end.descriptor());
}

void WorkerProcess::kill() {
  const std::scoped_lock lock(mutex_);
  if (!status_) {
    ::kill(id_, SIGKILL);
  }
}

WorkerExit WorkerProcess::reap() {
  kill();
  const std::scoped_lock lock(mutex_);
  if (!status_) {
    TEMP_FAILURE_RETRY(waitpid(id_, &status_.emplace(), 0));
  }
  return describe_exit(*status_);
}

}  // namespace millrace::server
