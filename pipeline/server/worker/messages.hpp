#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "server/job_size.hpp"
#include "server/refusal.hpp"
#include "server/settings.hpp"
#include "server/submission.hpp"

// What the server and its worker tell each other. They are one program, so this has no version.
//
// Each message is an object of one key. The worker gets "settings", then any "order" and
// "withdraw". It sends "vitals" once it is ready and as they change, an "outcome" for each order,
// and "last_words" before it gives up.
namespace millrace::server {

using Message = nlohmann::json;

struct Order {
  std::string id;
  JobSize size = JobSize::small;  ///< A job that proves larger is not run.
  Submission submission;
  bool is_rerun = false;  ///< The outputs that it has finished are kept.

  bool is_upload() const { return !submission.own_folder.empty(); }
};

struct Outcome {
  enum class Kind { done, failed, withdrawn, too_large };

  Kind kind = Kind::done;
  int status = 200;  ///< For an upload.
  std::string error;
  ErrorKind error_kind = ErrorKind::internal;
  std::string report;                 ///< JSON. Empty for an upload, and if the job never ran.
  std::vector<std::string> warnings;  ///< Of an upload.
  JobSize size = JobSize::small;      ///< Of a job that is too large for its place.

  static Outcome failure(const Refusal& refusal) {
    return {Kind::failed, refusal.status(), refusal.what(), refusal.kind()};
  }
};

struct Vitals {
  std::string device;
  std::int64_t device_budget_bytes = 0;
  std::int64_t device_granted_bytes = 0;
  std::int64_t device_kept_bytes = 0;
  std::int64_t host_budget_bytes = 0;
  std::int64_t host_granted_bytes = 0;
  std::int64_t done_pixels = 0;
  std::map<std::string, double> progress;  ///< From 0 to 1, by the order's id.

  bool operator==(const Vitals&) const = default;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Settings, root, state, presets, idle_s, allows_kernels, loaders,
                                   resources)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Submission, text, preset, inputs, input_keys, output_keys,
                                   variables, own_folder)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Order, id, size, submission, is_rerun)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, kind, status, error, error_kind, report, warnings, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Vitals, device, device_budget_bytes, device_granted_bytes,
                                   device_kept_bytes, host_budget_bytes, host_granted_bytes,
                                   done_pixels, progress)

}  // namespace millrace::server
