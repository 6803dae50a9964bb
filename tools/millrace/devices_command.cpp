#include "devices_command.hpp"

#include <fmt/core.h>

#include <vector>

#include "api/json.hpp"
#include "core/units.hpp"
#include "device/catalogue.hpp"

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

}  // namespace

void devices_command(bool json) {
  const std::vector<device::Info> devices = device::list_devices();
  const int default_index = device::choose_device(devices, {}).index;
  Json list = Json::array();
  for (const device::Info& info : devices) {
    if (json) {
      list.push_back(device_json(info, info.index == default_index));
    } else {
      print_device(info, info.index == default_index);
    }
  }
  if (json) {
    fmt::print("{}", json_text(list));
  }
}

}  // namespace millrace::cli
