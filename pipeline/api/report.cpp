#include "millrace/report.hpp"

#include <sstream>

#include "api/json.hpp"

namespace millrace {
namespace {

constexpr int report_version = 1;

const char* status_name(Report::Status status) {
  switch (status) {
    case Report::Status::done:
      return "done";
    case Report::Status::skipped:
      return "skipped";
    case Report::Status::failed:
      break;
  }
  return "failed";
}

Json json_of(const Report::Device& device) {
  return {{"name", device.name},
          {"type", device.type},
          {"index", device.index},
          {"chunks", device.chunks},
          {"error", text_or_null(device.error)}};
}

Json json_of(const Report::Memory& memory) {
  return {{"device_budget_bytes", memory.device_budget_bytes},
          {"device_peak_bytes", memory.device_peak_bytes},
          {"largest_buffer_bytes", memory.largest_buffer_bytes},
          {"host_budget_bytes", memory.host_budget_bytes},
          {"host_peak_bytes", memory.host_peak_bytes},
          {"replans", memory.replans}};
}

Json json_of(const Report::Busy& busy) {
  return {{"read", busy.read},         {"upload", busy.upload}, {"compute", busy.compute},
          {"download", busy.download}, {"encode", busy.encode}, {"write", busy.write},
          {"deflate", busy.deflate},   {"decode", busy.decode}};
}

Json json_of(const Report::Overlap& overlap) {
  return {{"upload_compute", overlap.upload_compute},
          {"compute_download", overlap.compute_download},
          {"upload_download", overlap.upload_download},
          {"all_three", overlap.all_three}};
}

Json names_of(const std::vector<Report::Codec>& codecs) {
  Json names = Json::array();
  for (const Report::Codec codec : codecs) {
    names.push_back(codec == Report::Codec::device ? "device" : "host");
  }
  return names;
}

Json json_of(const Report::Finding& finding) {
  Json values = Json::array();
  for (const double value : finding.values) {
    values.push_back(number_json(value));
  }
  return {{"stage", finding.stage},
          {"name", finding.name},
          {"values", values},
          {"series", finding.series},
          {"t", finding.t ? Json(*finding.t) : Json()},
          {"z", finding.z ? Json(*finding.z) : Json()}};
}

template <typename Element>
Json json_of(const std::vector<Element>& elements) {
  Json list = Json::array();
  for (const Element& element : elements) {
    list.push_back(json_of(element));
  }
  return list;
}

Json json_of(const Report::Item& item) {
  return {{"input", text_or_null(item.input)},
          {"outputs", std::vector<std::string>(item.outputs.begin(), item.outputs.end())},
          {"status", status_name(item.status)},
          {"error", text_or_null(item.error)},
          {"chunk", item.chunk},
          {"chunks", item.chunks},
          {"decoded_ratio", item.decoded_ratio},
          {"tuned", item.tuned},
          {"decoders", names_of(item.decoders)},
          {"encoders", names_of(item.encoders)},
          {"findings", json_of(item.findings)}};
}

}  // namespace

void write_json(const Report& report, const std::function<Report::Item(std::size_t)>& item_at,
                std::ostream& stream) {
  const std::string frame =
      json_text({{"version", report_version},
                 {"error", report.error ? Json(report.error->what()) : Json()},
                 {"warnings", report.warnings},
                 {"wall_s", report.wall_s},
                 {"devices", json_of(report.devices)},
                 {"memory", json_of(report.memory)},
                 {"busy_s", json_of(report.busy_s)},
                 {"overlap_s", json_of(report.overlap_s)},
                 {"limited_by", text_or_null(report.limited_by)},
                 {"longest_launch_ms", report.longest_launch_ms},
                 {"decoded_bytes", report.decoded_bytes},
                 {"items", Json::array()}});
  const std::size_t items_end = frame.rfind(']');
  stream << frame.substr(0, items_end);
  for (std::size_t index = 0; index < report.items.size(); ++index) {
    stream << (index == 0 ? "" : ",");
    std::istringstream row(json_text(json_of(item_at(index))));
    for (std::string line; std::getline(row, line);) {
      stream << "\n    " << line;
    }
  }
  stream << (report.items.empty() ? "" : "\n  ") << frame.substr(items_end);
}

std::string Report::json() const {
  std::ostringstream text;
  write_json(*this, [this](std::size_t index) { return items[index]; }, text);
  return text.str();
}

}  // namespace millrace
