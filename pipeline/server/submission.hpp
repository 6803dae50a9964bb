#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

#include "job/request.hpp"
#include "server/settings.hpp"

namespace millrace::server {

/// The size class of a job, by its pixels. Each class has its own threads, so that small jobs never
/// wait behind large ones. A job counts as small until the worker has read its headers. The queue
/// stores these numbers.
enum class JobSize { small = 0, medium = 1, large = 2 };
constexpr std::size_t job_size_count = 3;

/// The largest image that POST /v1/process takes.
constexpr std::int64_t max_upload_px = 256'000'000;

/// What a client asks for: a job's text, and overrides like those of the command line.
struct Submission {
  std::string text;
  std::string preset;  ///< The preset that `text` comes from. Empty for a client's own text.
  job::Request::Settings inputs;
  job::Request::Settings input_keys;
  job::Request::Settings output_keys;
  job::Request::Settings variables;
  std::filesystem::path own_folder;  ///< Holds an upload and its result. Empty for a queued job.
};

/// Parses the body of POST /v1/jobs. If that names a preset, `text` is left empty. Throws
/// ErrorKind::job.
Submission read_submission(const std::string& body);

/// Returns the text of a preset. Throws an HttpError if there is no such preset.
std::string read_preset(const std::string& name, const Settings& settings);

/// Makes the request for a submission, with the server's sandbox and resource flags. It also sets
/// the working directory to the root.
job::Request make_request(const Submission& submission, const Settings& settings);

}  // namespace millrace::server
