#include <glib.h>

#include <cstdio>

#include "commands.hpp"
#include "process.hpp"
#include "server/client.hpp"
#include "server/settings.hpp"

namespace millrace::cli {
namespace {

std::string require_utf8(const std::string& text) {
  if (g_utf8_validate(text.data(), std::ssize(text), nullptr) == FALSE) {
    fail(ErrorKind::job, "a server takes only UTF-8, which {} is not", job::in_quotes(text));
  }
  return text;
}

Json body_of(const JobArguments& arguments, const SubmitOptions& options) {
  if (options.server.empty()) {
    fail(ErrorKind::job, "--server or --slurm is required; see 'millrace submit --help'");
  }
  if (arguments.file.has_value() == options.preset.has_value()) {
    fail(ErrorKind::job, "give either a job file or --preset; see 'millrace submit --help'");
  }
  const job::Request request = make_request(arguments);
  Json body = options.preset ? Json{{"preset", *options.preset}}
                             : Json{{"job", require_utf8(request.text)}};
  for (const auto& [name, path] : request.inputs) {
    body["input"][name].push_back(require_utf8(path));
  }
  for (const auto& [key, value] : request.input_options) {
    body["input_keys"][key] = require_utf8(value);
  }
  for (const auto& [key, value] : request.output_options) {
    body["output"][key] = require_utf8(value);
  }
  if (request.output) {
    body["output"]["path"] = require_utf8(*request.output);
  }
  for (const auto& [name, value] : request.variables) {
    body["vars"][name] = require_utf8(value);
  }
  return body;
}

/// Prints a finished job's warnings and errors as `run` would, and returns the exit status.
int show_outcome(const Json& record) {
  const Json& report = record.at("report");
  if (report.is_object()) {
    for (const Json& warning : report.at("warnings")) {
      show_warning(warning.get<std::string>());
    }
    for (const Json& item : report.at("items")) {
      if (record.at("state") == "failed" && item.at("error").is_string() &&
          item.at("error") != record.at("error")) {
        show_failure({ErrorKind::file, item.at("error")});
      }
    }
  }
  if (record.at("state") == "done") {
    return 0;
  }
  const Json& error = record.at("error");
  return show_failure({record.at("error_kind") == "job" ? ErrorKind::job : ErrorKind::file,
                       error.is_string() ? error : "the job was cancelled"});
}

}  // namespace

int submit_command(const JobArguments& arguments, const SubmitOptions& options, bool json) {
  const Json body = body_of(arguments, options);
  const std::string token = options.token_file ? server::read_token(*options.token_file) : "";
  const Interrupts interrupts;
  server::Client client(options.server, token, interrupts.stop_token());
  try {
    Json record{{"id", client.submit(body, options.priority)}};
    if (!json) {
      fmt::print("{}\n", record["id"].get<std::string>());
      std::fflush(stdout);
    }
    if (options.wait) {
      record = client.await(record["id"]);
    }
    if (json) {
      fmt::print("{}", json_text(record));
    }
    return options.wait ? show_outcome(record) : 0;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::cancelled) {
      throw;
    }
    print_to_stderr("millrace: interrupted; a job that the server has accepted goes on\n");
    return signal_status(interrupts.received());
  }
}

}  // namespace millrace::cli
