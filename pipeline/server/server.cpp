#include "server/server.hpp"

#include <utility>

#include "server/http/address.hpp"
#include "server/http/router.hpp"
#include "server/lock_file.hpp"
#include "server/pause.hpp"
#include "server/queue/lanes.hpp"
#include "server/words.hpp"

namespace millrace::server {

void serve(const Settings& given, const std::stop_token& stop) {
  Address address(given.listen);
  if (given.token_file.empty() && !address.is_loopback()) {
    job::refuse({"--listen"}, "other machines could reach {}, so it needs --token-file",
                address.text());
  }
  Guard guard(given.token_file.empty() ? "" : read_token(given.token_file));
  const Settings settings = settle(given);

  const LockFile lock(settings.state / "server.lock", LockFile::Waiting::no);
  Queue queue(settings.queue_file(), settings.max_queue);
  storage::File socket = address.listen();
  Supervisor supervisor(settings, stop);
  Router router(settings, std::move(guard), queue, supervisor);
  Lanes lanes(queue, supervisor, settings);
  Listener listener(std::move(socket), router.handler());
  log_line(fmt::format("listening on http://{}, with {}", address.text(),
                       supervisor.health().vitals.device));

  while (!stop.stop_requested()) {
    pause_for(3600, stop);
  }
  lanes.stop();
  listener.drain(settings.grace_s);
  // The jobs under way need not be waited for. They are queued again, and leave nothing behind.
  supervisor.close();
}

}  // namespace millrace::server
