#include "server/worker/child_compiler.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <optional>
#include <utility>

#include "core/units.hpp"
#include "memory/machine.hpp"
#include "server/worker/worker_process.hpp"

namespace millrace::server {

std::string compile_in_child(const device::Info& info, const codegen::Code::Program& source,
                             const std::stop_token& stop) {
  Message request{{"device", info.index}, {"text", source.text}};
  if (const std::optional<graph::UsersCode>& code = source.users_code) {
    request["file"] = code->file;
    request["place"] = code->place;
  }
  WorkerProcess child;
  const std::stop_callback kill_child(stop, [&] { child.kill(); });
  child.channel().send("compile", std::move(request));
  const std::optional<Message> reply = child.channel().receive();
  fail_if_cancelled(stop);
  if (!reply) {
    fail(ErrorKind::device, "the compiler for {} has ended: {}", info.name, child.reap().cause);
  }
  if (reply->contains("error")) {
    throw Error(reply->front().at("kind"), reply->front().at("message").get<std::string>());
  }
  return reply->at("binary");
}

void compile_for_parent(Channel& channel, const Message& request) {
  prctl(PR_SET_NAME, "millrace-build");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    codegen::Code::Program source{request.at("text")};
    if (request.contains("file")) {
      source.users_code = {.file = request.at("file"), .place = request.at("place")};
    }
    channel.send("binary",
                 device::build_binary(device::list_devices().at(request.at("device")), source));
  } catch (...) {
    const Error error = current_error();
    channel.send("error", {{"kind", error.kind()}, {"message", error.what()}});
  }
  std::_Exit(EXIT_SUCCESS);
}

device::ExternalCompiler parallel_gpu_compiler() {
  return [children = std::make_shared<std::atomic<int>>()](const device::Info& info,
                                                           const codegen::Code::Program& source,
                                                           const std::stop_token& stop) {
    // A child's driver takes up to an eighth of this, both on the card and on the host.
    constexpr std::int64_t room_bytes = 4 * gib;
    const std::int64_t most_children =
        std::min({info.memory_bytes / room_bytes, memory::machine_bytes() / room_bytes,
                  std::int64_t{2} * memory::usable_cores()});
    std::string binary;
    if (++*children <= most_children && info.type == "gpu") {
      try {
        binary = compile_in_child(info, source, stop);
      } catch (const Error&) {
        binary.clear();  // The parent builds the program, and reports any error in it.
      }
    }
    --*children;
    return binary;
  };
}

}  // namespace millrace::server
