#include "millrace/report.hpp"

#include <string_view>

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
  return {{"name", device.name}, {"type", device.type}};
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
          {"deflate", busy.deflate}};
}

Json json_of(const Report::Overlap& overlap) {
  return {{"upload_compute", overlap.upload_compute},
          {"compute_download", overlap.compute_download},
          {"upload_download", overlap.upload_download},
          {"all_three", overlap.all_three}};
}

Json json_of(const Report::Item& item) {
  return {{"input", text_or_null(item.input)},
          {"outputs", std::vector<std::string>(item.outputs.begin(), item.outputs.end())},
          {"status", status_name(item.status)},
          {"error", text_or_null(item.error)},
          {"chunk", item.chunk},
          {"chunks", item.chunks},
          {"decoded_ratio", item.decoded_ratio},
          {"tuned", item.tuned}};
}

template <typename Element>
Json json_of(const std::vector<Element>& elements) {
  Json list = Json::array();
  for (const Element& element : elements) {
    list.push_back(json_of(element));
  }
  return list;
}

/// A row at a time, since the tree of a large batch would take several times the room of its text.
void append_items(const std::vector<Report::Item>& items, std::string& text) {
  constexpr std::string_view new_line = "\n    ";
  for (const Report::Item& item : items) {
    text += &item == &items.front() ? "" : ",";
    std::string row = '\n' + json_text(json_of(item));
    row.pop_back();
    for (const char letter : row) {
      text += letter == '\n' ? new_line : std::string_view(&letter, 1);
    }
  }
  text += items.empty() ? "" : "\n  ";
}

}  // namespace

std::string Report::json() const {
  std::string text = json_text({{"version", report_version},
                                {"error", error ? Json(error->what()) : Json()},
                                {"warnings", warnings},
                                {"wall_s", wall_s},
                                {"devices", json_of(devices)},
                                {"memory", json_of(memory)},
                                {"busy_s", json_of(busy_s)},
                                {"overlap_s", json_of(overlap_s)},
                                {"limited_by", text_or_null(limited_by)},
                                {"longest_launch_ms", longest_launch_ms},
                                {"items", Json::array()}});
  const std::string ending = text.substr(text.rfind(']'));
  text.resize(text.size() - ending.size());
  append_items(items, text);
  text += ending;
  return text;
}

}  // namespace millrace
