#include <malloc.h>

#include "commands.hpp"
#include "process.hpp"
#include "server/server.hpp"

namespace millrace::cli {

void serve_command(const server::Settings& settings) {
  // Each connection has a new thread, and each thread's malloc arena would keep its peak size.
  mallopt(M_ARENA_MAX, 1);  // NOLINT(concurrency-mt-unsafe)
  const Interrupts interrupts;
  try {
    server::serve(settings, interrupts.stop_token());
  } catch (const Error& error) {
    // A signal is how a server is meant to end, even one that has yet to start.
    if (error.kind() != ErrorKind::cancelled) {
      throw;
    }
  }
}

}  // namespace millrace::cli
