#include "job/resources.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <optional>
#include <ranges>
#include <set>

#include "core/image_info.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "job/node.hpp"

namespace millrace::job {
namespace {

DeviceChoice read_device(const Node& node) {
  using enum DeviceChoice::Kind;
  if (node.is_list() && node.children.size() == 1) {
    return read_device(node.children.front().renamed(node.key));
  }
  const std::map<std::string, DeviceChoice::Kind> kinds{
      {"auto", automatic}, {"gpu", gpu}, {"cpu", cpu}, {"all", all}};
  if (kinds.contains(node.text)) {
    return {kinds.at(node.text)};
  }
  std::vector<std::string> words;
  std::ranges::transform(node.children, std::back_inserter(words), &Node::text);
  for (const auto word : std::views::split(node.text, ',')) {
    words.emplace_back(word.begin(), word.end());
  }
  std::set<int> indices;
  for (const std::string& word : words) {
    indices.insert(parse_count(trimmed(word), {0, std::numeric_limits<int>::max()}).value_or(-1));
  }
  if (node.kind == Node::Kind::map || words.empty() || indices.contains(-1) ||
      indices.size() < words.size()) {
    refuse_value(
        node,
        "auto, gpu, cpu, all, or an index from \"millrace devices\" or a list of different "
        "ones, as in 0,2");
  }
  return {listed, {indices.begin(), indices.end()}};
}

std::optional<Size> read_size(const Node& node, std::int64_t max_side, std::string_view example) {
  if (node.text == "auto") {
    return std::nullopt;
  }
  const Range side{1, static_cast<double>(max_side)};
  const std::string_view text = node.text;
  const std::size_t cross = text.find_first_of("xX");
  if (cross != std::string_view::npos) {
    const std::optional<int> width = parse_count(text.substr(0, cross), side);
    const std::optional<int> height = parse_count(text.substr(cross + 1), side);
    if (width && height) {
      return Size{*width, *height};
    }
  }
  refuse_value(node, side.describe(fmt::format("auto or WxH, such as {}, with sides", example)));
}

Precision read_precision(const Node& node) {
  constexpr std::array choices{Precision::automatic, Precision::float32, Precision::float64};
  return choices.at(read_choice(node, {"auto", "float32", "float64"}));
}

std::optional<graph::ScratchIn> read_scratch_in(const Node& node) {
  Keywords words{graph::scratch_in_names.begin(), graph::scratch_in_names.end()};
  words.emplace_back("auto");
  const auto choice = static_cast<graph::ScratchIn>(read_choice(node, words));
  return node.text == "auto" ? std::nullopt : std::optional(choice);
}

int read_count(const Node& node, int maximum) {
  return static_cast<int>(read_integer(node, {1, static_cast<double>(maximum)}));
}

constexpr auto resource_table = std::to_array<ResourceKey>({
    {"device", "--device", "DEVICE",
     "auto, gpu, cpu, all, or indices from 'millrace devices', as in 0,2",
     [](const Node& node, Resources& to) { to.device = read_device(node); }},
    {"device_memory", "--device-memory", "SIZE", "Cap on a device's OpenCL buffers, such as 256MiB",
     [](const Node& node, Resources& to) { to.device_memory_bytes = read_bytes(node); }},
    {"max_alloc", "--max-alloc", "SIZE", "Cap on one OpenCL buffer",
     [](const Node& node, Resources& to) { to.max_alloc_bytes = read_bytes(node); }},
    {"host_memory", "--host-memory", "SIZE", "Cap on all other pixel memory",
     [](const Node& node, Resources& to) { to.host_memory_bytes = read_bytes(node); }},
    {"chunk", "--chunk", "WxH", "Chunk size in output pixels, or auto",
     [](const Node& node, Resources& to) {
       to.launch.chunk = read_size(node, max_side_px, "2048x1024");
     }},
    {"buffers", "--buffers", "N", "Chunks on the device at once; 1 turns overlap off",
     [](const Node& node, Resources& to) { to.launch.buffers = read_count(node, 16); }},
    {"work_group", "--work-group", "WxH", "Work-items in a work-group, or auto",
     [](const Node& node, Resources& to) { to.launch.work_group = read_size(node, 1024, "32x8"); }},
    {"work_item", "--work-item", "WxH", "Pixels in a work-item, or auto",
     [](const Node& node, Resources& to) { to.launch.work_item = read_size(node, 4096, "1x4"); }},
    {"scratch_in", "--scratch-in", "MEMORY",
     "Where scratch goes if it fits: auto, private, local or global",
     [](const Node& node, Resources& to) { to.launch.scratch_in = read_scratch_in(node); }},
    {"tuning", "--tuning", "WHEN", "auto uses what 'millrace tune' found, and off does not",
     [](const Node& node, Resources& to) {
       to.use_tuning = read_choice(node, {"auto", "off"}) == 0;
     }},
    {"threads", "--threads", "N", "Host threads",
     [](const Node& node, Resources& to) { to.threads = read_count(node, 1024); }},
    {"max_launch_ms", "--max-launch-ms", "MS", "Longest kernel launch to aim for",
     [](const Node& node, Resources& to) {
       to.max_launch_ms = read_number(node, {.minimum = 0, .above_minimum = true});
     }},
    {"fast_math", "--fast-math", "", "Trade accuracy for speed",
     [](const Node& node, Resources& to) { to.fast_math = read_bool(node); }},
    {"precision", "--precision", "TYPE", "auto, float32 or float64",
     [](const Node& node, Resources& to) { to.precision = read_precision(node); }},
});

}  // namespace

std::span<const ResourceKey> resource_keys() {
  return resource_table;
}

Resources read_resources(const Node& declared, const Request::Settings& overrides) {
  Node given = declared;
  for (const auto& [key, value] : overrides) {
    const auto* known = std::ranges::find(resource_table, key, &ResourceKey::key);
    given.set(Node::scalar({known == resource_table.end() ? "job" : known->flag}, key, value));
  }
  Keywords keys;
  for (const ResourceKey& resource : resource_table) {
    keys.push_back(resource.key);
  }
  check_keys(given, keys, "resources");

  Resources resources;
  for (const ResourceKey& resource : resource_table) {
    if (const Node* node = given.find(resource.key)) {
      resource.read(*node, resources);
    }
  }
  return resources;
}

}  // namespace millrace::job
