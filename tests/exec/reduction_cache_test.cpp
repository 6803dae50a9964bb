#include "exec/reduction_cache.hpp"

#include <set>

#include "job/request.hpp"
#include "stages/builtin.hpp"
#include "tests/support/catch.hpp"

namespace millrace::exec {
namespace {

/// The key of one measurement of a chain over one input.
std::optional<std::string> key_for(const std::vector<std::string>& chain,
                                   const ImageInfo& input = {.size = {90, 70}, .bands = 3},
                                   std::size_t measurement = 0) {
  static const graph::Registry registry = stages::builtin_stages();
  const job::Request request{.inputs = {{"", "in.tif"}}, .stages = chain, .output = "out.tif"};
  const plan::Description description = plan::describe(job::check(request, registry), {input});
  return reduction_key(plan::earlier_passes(description.graph, description.writes).at(measurement),
                       [](plan::StoreId) { return "in.tif"; });
}

}  // namespace

TEST_CASE("graphs that differ in a shift, an argument, a table or an edge have different keys") {
  const std::vector<std::string> variants{"crop: {x: 0, y: 0, width: 20, height: 20}",
                                          "crop: {x: 1, y: 0, width: 20, height: 20}",
                                          "bands: 0",
                                          "bands: 1",
                                          "gamma: 2",
                                          "gamma: 3",
                                          "resize: {width: 200, filter: cubic}",
                                          "resize: {width: 200, filter: lanczos3}",
                                          "median: {radius: 1, edge: clamp}",
                                          "median: {radius: 1, edge: mirror}"};
  std::set<std::optional<std::string>> keys;
  for (const std::string& variant : variants) {
    CHECK(key_for({variant, "stretch"}).has_value());
    CHECK(key_for({variant, "stretch"}) == key_for({variant, "stretch"}));
    keys.insert(key_for({variant, "stretch"}));
  }
  CHECK(keys.size() == variants.size());
}

TEST_CASE("an input's nodata value is part of the key") {
  CHECK(key_for({"stretch"}, {.size = {9, 7}, .nodata = 0}) !=
        key_for({"stretch"}, {.size = {9, 7}, .nodata = 255}));
}

TEST_CASE("a measurement that depends on another has no key") {
  CHECK_FALSE(key_for({"stretch", "stretch"}, {.size = {9, 7}}, 1));
}

}  // namespace millrace::exec
