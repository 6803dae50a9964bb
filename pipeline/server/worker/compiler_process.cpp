#include "server/worker/compiler_process.hpp"

#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>
#include <optional>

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
  const std::optional<Message> answer = child.channel().receive();
  fail_if_cancelled(stop);
  if (!answer) {
    fail(ErrorKind::device, "the compiler for {} has ended: {}", info.name, child.bury().cause);
  }
  if (answer->contains("error")) {
    throw Error(answer->front().at("kind"), answer->front().at("message").get<std::string>());
  }
  return answer->at("binary");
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

}  // namespace millrace::server
