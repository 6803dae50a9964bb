#pragma once

namespace millrace::server {

/// The whole life of a worker process, whose server is at the other end of the socket. It ends
/// when that does.
[[noreturn]] void run_worker(int socket);

}  // namespace millrace::server
