#pragma once

#include "server/http/access.hpp"
#include "server/http/listener.hpp"
#include "server/queue/queue.hpp"
#include "server/settings.hpp"
#include "server/worker/supervisor.hpp"

namespace millrace::server {

/// Returns the handler of the whole HTTP API, which openapi.json describes. It is thread-safe, and
/// must not outlive `settings`, `queue` or `supervisor`.
Listener::Handler make_routes(const Settings& settings, AccessControl access, Queue& queue,
                              Supervisor& supervisor);

}  // namespace millrace::server
