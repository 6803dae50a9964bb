#pragma once

namespace millrace::server {

/// The main function of a worker process. It exits when the server closes its end of the socket.
[[noreturn]] void run_worker(int socket);

}  // namespace millrace::server
