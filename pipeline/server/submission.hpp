#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "job/request.hpp"
#include "server/settings.hpp"

namespace millrace::server {

/// What a client asks for: a job's text, and changes to it as the command line would make them.
struct Submission {
  std::string text;
  std::string preset;  ///< The name of the preset that has this text, if one has.
  job::Request::Settings inputs;
  job::Request::Settings input_keys;
  job::Request::Settings output_keys;
  job::Request::Settings variables;
  std::filesystem::path own_folder;  ///< Of an upload and its result.
};

/// Reads the body of POST /v1/jobs. A preset's text is left empty. Throws ErrorKind::job.
Submission read_submission(const std::string& body);

/// Throws a Refusal if there is none of that name.
std::string read_preset(const std::string& name, const Settings& settings);

/// Inside the server's sandbox, and with its resource flags. It makes the root the working
/// directory.
job::Request request_of(const Submission& submission, const Settings& settings);

}  // namespace millrace::server
