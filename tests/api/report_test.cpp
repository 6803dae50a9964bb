#include <nlohmann/json.hpp>

#include "millrace/millrace.hpp"
#include "tests/support/catch.hpp"

namespace millrace {

TEST_CASE("a report's JSON has every field under its promised name") {
  const Report report{.warnings = {"careful"},
                      .wall_s = 1.5,
                      .devices = {{"Card", "gpu", 2, 10, "lost"}},
                      .memory = {1, 2, 3, 4, 5, 6},
                      .busy_s = {1, 2, 3, 4, 5, 6, 0.5, 0.25},
                      .overlap_s = {1, 2, 3, 4},
                      .limited_by = "write",
                      .longest_launch_ms = 7,
                      .items = {{"a.tif",
                                 {"b.tif"},
                                 Report::Status::done,
                                 "",
                                 {8, 9},
                                 10,
                                 1.25,
                                 true,
                                 {Report::Codec::device, Report::Codec::host},
                                 {Report::Codec::host},
                                 {{"label", "objects", {12}, 1, 2}}}},
                      .decoded_bytes = 11};
  CHECK(nlohmann::json::parse(report.json()) == nlohmann::json::parse(R"({
    "version": 1, "error": null, "warnings": ["careful"], "wall_s": 1.5,
    "devices": [{"name": "Card", "type": "gpu", "index": 2, "chunks": 10, "error": "lost"}],
    "memory": {"device_budget_bytes": 1, "device_peak_bytes": 2, "largest_buffer_bytes": 3,
               "host_budget_bytes": 4, "host_peak_bytes": 5, "replans": 6},
    "busy_s": {"read": 1, "upload": 2, "compute": 3, "download": 4, "encode": 5, "write": 6,
               "deflate": 0.5, "decode": 0.25},
    "overlap_s": {"upload_compute": 1, "compute_download": 2, "upload_download": 3,
                  "all_three": 4},
    "limited_by": "write", "longest_launch_ms": 7, "decoded_bytes": 11,
    "items": [{"input": "a.tif", "outputs": ["b.tif"], "status": "done", "error": null,
               "chunk": [8, 9], "chunks": 10, "decoded_ratio": 1.25, "tuned": true,
               "decoders": ["device", "host"], "encoders": ["host"],
               "findings": [{"stage": "label", "name": "objects", "values": [12], "series": 1,
                             "t": 2, "z": null}]}]})"));
}

TEST_CASE("a failure's JSON survives a file name that is not UTF-8") {
  const Report report{.error = Error(ErrorKind::file, "caf\xe9.tif is cut off"),
                      .items = {{.input = "caf\xe9.tif", .error = "cut off"}}};
  const auto json = nlohmann::json::parse(report.json());
  CHECK(json["error"] == "caf\uFFFD.tif is cut off");
  CHECK(json["items"][0]["input"] == "caf\uFFFD.tif");
  CHECK(json["items"][0]["status"] == "failed");
  CHECK(json["items"][0]["error"] == "cut off");
}

}  // namespace millrace
