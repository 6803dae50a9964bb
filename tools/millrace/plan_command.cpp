#include "plan_command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "api/json.hpp"
#include "batch/items.hpp"
#include "batch/job_run.hpp"
#include "core/units.hpp"
#include "job/node.hpp"
#include "job_arguments.hpp"
#include "plan/scheduling.hpp"
#include "stages/builtin.hpp"

namespace millrace::cli {
namespace {

Json size_json(Size size) {
  return {size.width, size.height};
}

/// What is fused into the kernel, in order.
Json kernel_json(const plan::Pass& pass, const plan::Kernel& kernel) {
  std::vector<std::string> steps;
  if (std::ranges::any_of(kernel.sources, &plan::Source::stored)) {
    steps.emplace_back("unpack");
  }
  for (const plan::Term& term : kernel.terms) {
    const graph::Node& node = pass.graph[term.node];
    if (!term.source && node.is<graph::Call>() && (steps.empty() || steps.back() != node.label)) {
      steps.push_back(node.label);
    }
  }
  if (kernel.write) {
    steps.emplace_back("pack");
  }
  return steps;
}

/// The type and the kind of each input and each stage's result, as far as the pass computes it.
Json types_json(const plan::Pass& pass, SampleType real) {
  Json types = Json::array();
  for (const graph::Node& node : pass.graph) {
    if (node.is<graph::Table>() || node.only_measures()) {
      continue;
    }
    if (!types.empty() && types.back()["stage"] == node.label) {
      types.erase(types.size() - 1);
    }
    types.push_back({{"stage", node.label},
                     {"type", traits(node.type.sample_type(real)).name},
                     {"kind", image_kind_names.at(static_cast<std::size_t>(node.kind))}});
  }
  return types;
}

Json pass_json(const plan::PlannedPass& planned, const plan::Plan& plan) {
  const auto& [pass, program, schedule] = planned;
  Json json{{"size", size_json(pass.size())},
            {"reads", Json::array()},
            {"writes", Json::array()},
            {"kernels", Json::array()},
            {"measures", pass.measures() ? Json(pass.graph.back().label) : Json()},
            {"types", types_json(pass, plan.budgets.limits.style.real_type())},
            {"spools", Json::array()},
            {"sliced", Json::array()},
            {"scratch", Json::array()},
            {"decodes", Json::array()},
            {"deflates", Json::array()}};
  for (const auto& [id, allocation] : schedule.stores) {
    json[pass.writes_to(id) ? "writes" : "reads"].push_back(plan.stores[id].name);
    if (const plan::Store& store = plan.stores[id]; store.is_spool && pass.writes_to(id)) {
      json["spools"].push_back({{"name", store.name}, {"type", traits(store.type).name}});
    }
  }
  for (std::size_t index = 0; index < program.kernels.size(); ++index) {
    const plan::Launching& launching = schedule.launchings[index];
    json["kernels"].push_back(kernel_json(pass, program.kernels[index]));
    json["sliced"].push_back(launching.is_sliced);
    if (const auto& scratch = launching.scratch) {
      json["scratch"].push_back({{"stage", pass.graph[program.kernels[index].root].label},
                                 {"pixel_bytes", scratch->item_bytes},
                                 {"in", name_of(scratch->where)},
                                 {"reason", scratch->reason},
                                 {"arena_bytes", launching.arena_bytes}});
    }
  }
  for (const plan::DecodedRead& each : schedule.decoded) {
    json["decodes"].push_back(plan.stores[each.store].name);
  }
  for (const plan::EncodedWrite& each : schedule.encoded) {
    json["deflates"].push_back(plan.stores[pass.writes[each.write].store].name);
  }
  for (const plan::Ceiling& ceiling : plan::ceilings(planned, plan.stores, plan.budgets.limits)) {
    json["ceilings"].push_back({{"limit", ceiling.limit}, {"chunk", size_json(ceiling.chunk)}});
  }
  const Json lowest = json["ceilings"].front();
  json.update({{"lowest_ceiling", lowest["chunk"] == json["size"] ? Json() : lowest["limit"]},
               {"chunk", size_json(schedule.walk.chunks.block)},
               {"chunks", schedule.walk.chunks.count()},
               {"bands", schedule.walk.swaths()},
               {"slots", schedule.host_slots},
               {"device_bytes", schedule.device_bytes},
               {"largest_buffer_bytes", schedule.largest_buffer_bytes()},
               {"host_bytes", schedule.host_bytes}});
  return json;
}

Json plan_json(const plan::Plan& plan, std::int64_t planes) {
  const plan::Limits& limits = plan.budgets.limits;
  Json json{{"device", {{"name", plan.devices.front().name}, {"type", plan.devices.front().type}}},
            {"precision", traits(limits.style.real_type()).name},
            {"limits",
             {{"device_memory", limits.device_bytes},
              {"max_alloc", limits.max_alloc_bytes},
              {"host_memory", limits.host_bytes},
              {"max_launch_ms", number_json(limits.max_launch_ms)}}},
            {"planes", planes},
            {"planned_planes", plan.planes.count},
            {"axes", Json::array()},
            {"tuned", plan.is_tuned},
            {"work_group", size_json(limits.group)},
            {"work_item", size_json(limits.style.item)},
            {"warnings", plan.warnings}};
  for (const Axis& axis : plan.planes.axes) {
    json["axes"].push_back({{"name", std::string(1, axis.name)}, {"size", axis.size}});
  }
  json["rings"] = Json::array();
  for (const plan::Ring& ring : plan.rings) {
    if (ring.slots > 0 && !ring.is_volume()) {
      json["rings"].push_back({{"name", ring.store.name},
                               {"slots", ring.slots},
                               {"bytes", ring.slots * ring.plane_bytes()},
                               {"in", ring.store.is_resident ? "device" : "file"}});
    }
  }
  for (const plan::Step& step : plan.steps) {
    if (const auto* planned = std::get_if<plan::PlannedPass>(&step)) {
      json["passes"].push_back(pass_json(*planned, plan));
      json["steps"].push_back({{"pass", json["passes"].size() - 1}});
      for (const plan::Ring& ring : plan.rings) {
        if (ring.is_volume() && planned->pass.writes_to(ring.store_id)) {
          json["steps"].push_back({{"joins", ring.label}});
        }
      }
    } else {
      json["steps"].push_back({{"host", std::get<plan::HostStep>(step).label}});
    }
  }
  return json;
}

std::string size_text(const Json& size) {
  return fmt::format("{} x {}", size[0].get<std::int64_t>(), size[1].get<std::int64_t>());
}

std::string names_text(const Json& names) {
  return names.empty() ? "nothing" : job::comma_list(names.get<std::vector<std::string>>());
}

void print_ceilings(const Json& pass) {
  fmt::print("  The largest square chunk that each limit allows:\n");
  for (const Json& ceiling : pass["ceilings"]) {
    const bool is_whole = ceiling["chunk"] == pass["size"];
    fmt::print("    {:<14} {}{}\n", ceiling["limit"].get<std::string>(),
               is_whole ? "the whole image" : size_text(ceiling["chunk"]),
               ceiling["limit"] == pass["lowest_ceiling"] ? "  <- the lowest" : "");
  }
}

void print_pass(const Json& pass) {
  fmt::print("  reads    {}\n", names_text(pass["reads"]));
  fmt::print("  writes   {}\n", names_text(pass["writes"]));
  for (const Json& spool : pass["spools"]) {
    fmt::print("  stores   {} as {}\n", spool["name"].get<std::string>(),
               spool["type"].get<std::string>());
  }
  std::vector<std::string> types;
  for (const Json& each : pass["types"]) {
    types.push_back(
        fmt::format("{} {}", each["stage"].get<std::string>(), each["type"].get<std::string>()));
  }
  fmt::print("  types    {}\n", job::comma_list(types));
  if (!pass["measures"].is_null()) {
    fmt::print("  measures the whole image for {}\n", pass["measures"].get<std::string>());
  }
  for (std::size_t index = 0; index < pass["kernels"].size(); ++index) {
    fmt::print("  kernel   {}{}\n", names_text(pass["kernels"][index]),
               pass["sliced"][index].get<bool>() ? ", in timed slices" : "");
  }
  for (const Json& scratch : pass["scratch"]) {
    fmt::print(
        "  scratch  of {}, {} a pixel, is in {} memory{}, since {}\n",
        scratch["stage"].get<std::string>(), format_bytes(scratch["pixel_bytes"]),
        scratch["in"].get<std::string>(),
        scratch["arena_bytes"] > 0 ? " (" + format_bytes(scratch["arena_bytes"]) + " in all)" : "",
        scratch["reason"].get<std::string>());
  }
  if (!pass["decodes"].empty()) {
    fmt::print("  decodes  {} on the device\n", names_text(pass["decodes"]));
  }
  if (!pass["deflates"].empty()) {
    fmt::print("  encodes  {} on the device\n", names_text(pass["deflates"]));
  }
  print_ceilings(pass);
  fmt::print("  It will use:\n");
  fmt::print("    chunk          {}\n", size_text(pass["chunk"]));
  fmt::print("    chunks         {}, with {} under way at once\n",
             pass["chunks"].get<std::int64_t>(), pass["slots"].get<int>());
  fmt::print("    device memory  {}, of which the largest buffer is {}\n",
             format_bytes(pass["device_bytes"]), format_bytes(pass["largest_buffer_bytes"]));
  fmt::print("    host memory    {}\n", format_bytes(pass["host_bytes"]));
}

void print_planes(const Json& json) {
  std::string text = json["planes"].dump();
  for (const Json& axis : json["axes"]) {
    text += fmt::format(", {} along {}", axis["size"].dump(), axis["name"].get<std::string>());
  }
  fmt::print(
      "planes   {}; these steps run for {}\n", text,
      json["planned_planes"] == json["planes"]
          ? "each"
          : fmt::format("the first {}, and later planes differ", json["planned_planes"].dump()));
}

void print_plan(const Json& json) {
  const Json& limits = json["limits"];
  fmt::print("device   {}, in {}\n", json["device"]["name"].get<std::string>(),
             json["precision"].get<std::string>());
  fmt::print("limits   device_memory {}, max_alloc {}, host_memory {}, max_launch_ms {}\n",
             format_bytes(limits["device_memory"]), format_bytes(limits["max_alloc"]),
             format_bytes(limits["host_memory"]), limits["max_launch_ms"].dump());
  fmt::print("kernels  work-groups of up to {} items, each of {} pixels\n",
             size_text(json["work_group"]), size_text(json["work_item"]));
  if (json["planes"] > 1) {
    print_planes(json);
  }
  for (const Json& ring : json["rings"]) {
    fmt::print("ring     holds {} of {}, {}, {}\n", ring["slots"].dump(),
               ring["name"].get<std::string>(), format_bytes(ring["bytes"]),
               ring["in"] == "device" ? "on the device" : "in a temporary file");
  }
  if (json["tuned"].get<bool>()) {
    fmt::print("tuned    as 'millrace tune' found fastest\n");
  }
  for (const Json& warning : json["warnings"]) {
    fmt::print("warning  {}\n", warning.get<std::string>());
  }
  for (const Json& step : json["steps"]) {
    if (step.contains("host")) {
      fmt::print("\nOn the host: the statistics for {}, from the counts of that pass\n",
                 step["host"].get<std::string>());
      continue;
    }
    if (step.contains("joins")) {
      fmt::print("\nOn the host: {} joins the tiles of that pass\n",
                 step["joins"].get<std::string>());
      continue;
    }
    const std::size_t index = step["pass"];
    const Json& pass = json["passes"][index];
    fmt::print("\nPass {} of {}: {}\n", index + 1, json["passes"].size(), size_text(pass["size"]));
    print_pass(pass);
  }
}

}  // namespace

void plan_command(const job::Request& request, bool json) {
  const graph::Registry registry = stages::builtin_stages();
  const job::Job job = first_item(batch::find_batch(request, registry));
  plan::BoundJob bound(job);
  const Json planned = plan_json(batch::plan_for_this_machine(bound, bound.plane_ranges().front()),
                                 bound.planes().count);
  if (json) {
    fmt::print("{}", json_text(planned));
  } else {
    print_plan(planned);
  }
}

}  // namespace millrace::cli
