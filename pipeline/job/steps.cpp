#include "job/steps.hpp"

#include <optional>
#include <utility>

#include "job/arguments.hpp"
#include "job/values.hpp"

namespace millrace::job {
namespace {

/// An item of `stages` as a map, whichever way it was written.
Node step_map(const Node& item) {
  if (item.is_map()) {
    return item;
  }
  if (!item.is_scalar()) {
    refuse_value(item.renamed("a stage"), "a name, alone or with a value as in \"gamma: 2.2\"");
  }
  if (item.text.find_first_of(":= ") != std::string::npos) {
    refuse(item.place, "{} is no stage; put a colon and a space after the stage's name",
           in_quotes(item.text));
  }
  Node map{.kind = Node::Kind::map, .place = item.place};
  map.set({.place = item.place, .key = item.text});
  return map;
}

/// The one entry that is neither `as` nor `from`.
const Node& stage_entry(const Node& map, const graph::Registry& registry) {
  std::vector<const Node*> entries;
  for (const Node& entry : map.children) {
    if (entry.key != "as" && entry.key != "from") {
      entries.push_back(&entry);
    }
  }
  if (entries.empty()) {
    refuse(map.place, R"(this item names no stage; "as" and "from" go beside one, with no "- ")");
  }
  if (entries.size() > 1) {
    const Node& extra = *entries[1];
    refuse(extra.place, R"(only "as" and "from" may stand beside {}, not {}; {})",
           in_quotes(entries[0]->key), in_quotes(extra.key),
           registry.find(extra.key) ? "start each stage with \"- \""
                                    : "indent a parameter further than its stage's name");
  }
  return *entries.front();
}

std::optional<ImageIndex> read_source(const Node& map, const Stage& step, std::size_t previous,
                                      const ImageNames& images) {
  const graph::Definition& definition = *step.definition;
  const Node* from = map.find("from");
  if (definition.generates(step.arguments)) {
    if (from != nullptr) {
      refuse(from->place, "{} makes an image and takes none; remove \"from\"", definition.name);
    }
    return std::nullopt;
  }
  if (images.count() == 0) {
    refuse(map.place, "{} needs an image, but the job has no input; add \"input\" or -i PATH",
           definition.name);
  }
  return from != nullptr ? images.find(*from) : previous;
}

}  // namespace

const graph::Definition& find_stage(const graph::Registry& registry, std::string_view name,
                                    const Place& place) {
  const graph::Definition* definition = registry.find(name);
  if (definition == nullptr) {
    std::vector<std::string_view> names;
    for (const graph::Definition& known : registry.all()) {
      names.push_back(known.name);
    }
    refuse(place, "there is no stage {}; the stages are {}", in_quotes(name), comma_list(names));
  }
  return *definition;
}

std::vector<Stage> read_steps(const std::vector<Node>& items, const graph::Registry& registry,
                              const Request& request, ImageNames& images) {
  std::vector<Stage> steps;
  for (const Node& item : items) {
    const Node map = step_map(item);
    const Node& entry = stage_entry(map, registry);
    const Node* name = map.find("as");
    const ImageIndex previous = steps.empty() ? 0 : images.count() - 1;

    Stage step;
    step.definition = &find_stage(registry, entry.key, entry.place);
    step.arguments = read_arguments(entry, *step.definition, {images, request});
    step.from = read_source(map, step, previous, images);
    step.name = name != nullptr ? read_name(*name) : "";
    step.place = entry.place.text();
    images.add(step.name, name != nullptr ? name->place : entry.place);
    steps.push_back(std::move(step));
  }
  return steps;
}

}  // namespace millrace::job
