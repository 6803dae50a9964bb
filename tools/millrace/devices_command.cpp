#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "api/json.hpp"
#include "commands.hpp"
#include "core/units.hpp"
#include "device/discovery.hpp"
#include "device/measure.hpp"
#include "device/self_test.hpp"
#include "job/resources.hpp"
#include "process.hpp"

namespace millrace::cli {
namespace {

Json device_json(const device::Info& info, bool is_default) {
  return {{"index", info.index},
          {"name", info.name},
          {"type", info.type},
          {"default", is_default},
          {"platform", info.platform},
          {"driver", info.driver},
          {"memory_bytes", info.memory_bytes},
          {"max_alloc_bytes", info.max_alloc_bytes},
          {"local_bytes", info.local_bytes},
          {"constant_bytes", info.constant_bytes},
          {"max_work_group", info.max_work_group},
          {"compute_units", info.compute_units},
          {"float64", info.has_float64},
          {"unified_memory", info.unified_memory}};
}

void print_device(const device::Info& info, bool is_default) {
  fmt::print("{}: {} ({}{})\n", info.index, info.name, info.type,
             is_default ? ", the default" : "");
  fmt::print("  platform   {}, driver {}\n", info.platform, info.driver);
  fmt::print("  memory     {}{}, at most {} in one buffer\n", format_bytes(info.memory_bytes),
             info.unified_memory ? " shared with the host" : "",
             format_bytes(info.max_alloc_bytes));
  fmt::print("  on chip    {} local, {} constant\n", format_bytes(info.local_bytes),
             format_bytes(info.constant_bytes));
  fmt::print("  compute    {} units, work-groups of up to {}, {}float64\n", info.compute_units,
             info.max_work_group, info.has_float64 ? "" : "no ");
}

/// Why measuring the usable memory stopped, for JSON and for text.
struct StopReason {
  const char* name;
  const char* clause;
};

StopReason stop_reason(device::Capacity::End end) {
  switch (end) {
    case device::Capacity::End::out_of_memory:
      return {"refusal", "then the driver refused"};
    case device::Capacity::End::spill:
      return {"spill", "then the driver spilled to the host's memory"};
    case device::Capacity::End::bound:
      break;
  }
  return {"bound", "and no more was asked for"};
}

Json measurement_json(const device::Measurement& measurement) {
  const auto& [rates, capacity] = measurement;
  return {{"bytes_per_s",
           {{"pinned_up", std::llround(rates.pinned_up)},
            {"pinned_down", std::llround(rates.pinned_down)},
            {"pinned_both", std::llround(rates.pinned_both)},
            {"ordinary_up", std::llround(rates.ordinary_up)},
            {"ordinary_down", std::llround(rates.ordinary_down)},
            {"kernel", std::llround(rates.kernel)}}},
          {"usable_bytes", capacity.bytes},
          {"bound_bytes", capacity.bound_bytes},
          {"stopped_by", stop_reason(capacity.end).name}};
}

void print_measurement(const device::Measurement& measurement) {
  constexpr double giga = 1e9;
  const auto& [rates, capacity] = measurement;
  fmt::print("  pinned     {:.1f} GB/s up, {:.1f} down, {:.1f} both at once\n",
             rates.pinned_up / giga, rates.pinned_down / giga, rates.pinned_both / giga);
  fmt::print("  ordinary   {:.1f} GB/s up, {:.1f} down\n", rates.ordinary_up / giga,
             rates.ordinary_down / giga);
  fmt::print("  kernel     {:.1f} GB/s, read plus written\n", rates.kernel / giga);
  fmt::print("  usable     {} now, {} (the bound is {})\n", format_bytes(capacity.bytes),
             stop_reason(capacity.end).clause, format_bytes(capacity.bound_bytes));
}

/// Returns the default device's index, or -1 if every device fails its self-test. Warns of each
/// device that fails.
int default_index_among(const std::vector<device::Info>& devices) {
  std::vector<device::Info> correct;
  for (const device::Info& info : devices) {
    if (device::computes_correctly(info)) {
      correct.push_back(info);
    } else {
      show_warning(device::self_test_failure_message(info));
    }
  }
  return correct.empty() ? -1 : device::choose_devices(correct, {}).front().index;
}

}  // namespace

void devices_command(const DevicesOptions& options, bool json) {
  const job::Resources resources = job::read_resources({}, options.resources);
  std::vector<device::Info> devices = device::list_devices();
  std::ranges::for_each(device::driver_failures(), show_warning);
  const int default_index = default_index_among(devices);
  const auto is_choice = [](const auto& setting) { return setting.first == "device"; };
  if (std::ranges::any_of(options.resources, is_choice)) {
    devices = device::choose_devices(devices, resources.device);
  }
  Json list = Json::array();
  for (const device::Info& info : devices) {
    if (json) {
      list.push_back(device_json(info, info.index == default_index));
    } else {
      print_device(info, info.index == default_index);
    }
    if (!options.measure) {
      continue;
    }
    const device::Measurement measurement = device::measure(info, resources.device_memory_bytes);
    if (json) {
      list.back()["measured"] = measurement_json(measurement);
    } else {
      print_measurement(measurement);
    }
  }
  if (json) {
    fmt::print("{}", json_text(list));
  }
}

}  // namespace millrace::cli
