#include "server/server.hpp"

#include <utility>

#include "server/http/access.hpp"
#include "server/http/routes.hpp"
#include "server/queue/runner.hpp"
#include "server/system.hpp"

namespace millrace::server {

void serve(const Settings& given, const std::stop_token& stop) {
  Address address(given.listen);
  if (given.token_file.empty() && !address.is_loopback()) {
    job::refuse({"--listen"}, "other machines could reach {}, so it needs --token-file",
                address.text());
  }
  AccessControl access(given.token_file.empty() ? "" : read_token(given.token_file));
  const Settings settings = check_settings(given);

  const storage::File lock = lock_file(settings.state / "server.lock", LockWait::no);
  Queue queue(settings.queue_file(), settings.max_queue);
  storage::File socket = address.listen();
  Supervisor supervisor(settings, stop);
  QueueRunner runner(queue, supervisor, settings);
  Listener listener(std::move(socket), make_routes(settings, std::move(access), queue, supervisor));
  log_line(fmt::format("listening on http://{}, with {}", address.text(),
                       supervisor.health().status.device));

  while (!stop.stop_requested()) {
    interruptible_sleep(3600, stop);
  }
  runner.stop();
  listener.drain(settings.grace_s);
  // Running jobs need not finish: they are queued again, and leave no partial output behind.
  supervisor.close();
}

}  // namespace millrace::server
