#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "millrace/error.hpp"
#include "millrace/export.hpp"

namespace millrace {

/// What a run did. The members are the fields of the JSON report: see docs/reference/profiling.md.
struct MILLRACE_API Report {
  struct Device {
    std::string name;
    std::string type;  ///< "gpu", "cpu" or "other".
    int index = 0;     ///< As `millrace devices` lists it.
    std::int64_t chunks = 0;
    std::string
        error;  ///< Why the device failed and left its work to the others. Empty if it did not.
  };

  struct Memory {
    std::int64_t device_budget_bytes = 0;
    std::int64_t device_peak_bytes = 0;
    std::int64_t largest_buffer_bytes = 0;
    std::int64_t host_budget_bytes = 0;
    std::int64_t host_peak_bytes = 0;
    int replans = 0;  ///< How often the driver refused memory and the run went on with less.
  };

  /// Seconds that each activity would take with the machine to itself.
  struct Busy {
    double read = 0;
    double upload = 0;
    double compute = 0;
    double download = 0;
    double encode = 0;
    double write = 0;
    double deflate = 0;  ///< The device's part of `encode`, JPEG included.
    double decode = 0;   ///< The device's part of `read`.
  };

  /// Seconds for which activities of different chunks ran on the device at the same time.
  struct Overlap {
    double upload_compute = 0;
    double compute_download = 0;
    double upload_download = 0;
    double all_three = 0;
  };

  enum class Status { done, skipped, failed };

  /// `device` means that the device did at least one block of a file, and the host any others.
  enum class Codec { host, device };

  /// What a stage has found in an image, such as a threshold or a count of objects.
  struct Finding {
    std::string stage;
    std::string name;
    std::vector<double> values;  ///< One for each band.
    std::int64_t series = 0;     ///< Which of a file's stacks it was found in.
    /// Each is empty unless the image has that axis, and each position along it has its own values.
    std::optional<std::int64_t> t;
    std::optional<std::int64_t> z;
  };

  struct Item {
    std::filesystem::path input;  ///< The first input; empty if the job has none.
    std::vector<std::filesystem::path> outputs;
    Status status = Status::failed;
    std::string error;
    std::array<std::int64_t, 2> chunk{};  ///< Width and height.
    std::int64_t chunks = 0;
    double decoded_ratio = 0;
    bool tuned = false;  ///< The item ran with the settings that `millrace tune` found fastest.
    std::vector<Codec> decoders;  ///< One for each input, unless the item computed nothing.
    std::vector<Codec> encoders;  ///< Likewise for each output.
    std::vector<Finding> findings;
  };

  std::optional<Error> error;  ///< Empty if every output is complete.
  std::vector<std::string> warnings;
  double wall_s = 0;
  std::vector<Device> devices;
  Memory memory;
  Busy busy_s;
  Overlap overlap_s;
  std::string limited_by;
  double longest_launch_ms = 0;
  std::vector<Item> items;
  std::int64_t decoded_bytes =
      0;  ///< The inputs' samples, counted each time that they were decoded.

  std::string json() const;
};

}  // namespace millrace
