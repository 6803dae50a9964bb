#include "graph/graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <random>

#include "job/request.hpp"
#include "plan/describe.hpp"
#include "plan/spooling.hpp"
#include "stages/builtin.hpp"
#include "tests/support/catch.hpp"

namespace millrace::plan {
namespace {

using graph::NodeType;
using Stages = std::vector<std::string>;

constexpr NodeType real_type;
constexpr NodeType uint8_type{SampleType::uint8, false};
constexpr NodeType int16_type{SampleType::int16, false};

ImageInfo header_of(SampleType type, std::optional<double> nodata = std::nullopt) {
  return {.size = {93, 50}, .type = type, .white = default_white(type), .nodata = nodata};
}

Description describe_chain(const Stages& stages, const ImageInfo& input) {
  static const graph::Registry registry = stages::builtin_stages();
  const job::Request request{.inputs = {{"", "in.tif"}}, .stages = stages, .output = "out.tif"};
  return describe(job::check(request, registry), {input});
}

graph::Node result_of(const Stages& stages, const ImageInfo& input = header_of(SampleType::uint8)) {
  const Description description = describe_chain(stages, input);
  return description.graph[description.results.front().values];
}

/// The reads of the spools that result from giving each window of a chain a pass of its own.
std::vector<graph::Read> spools_of(const Stages& stages, const ImageInfo& input,
                                   SampleType real = SampleType::float32) {
  const Description description = describe_chain(stages, input);
  std::vector<Store> stores(2);
  std::vector<graph::Read> reads;
  const Pass whole = extract_pass(description.graph, description.writes);
  for (const Pass& pass : spool_between_windows(whole, stores, real)) {
    for (const graph::Node& node : pass.graph) {
      const auto* read = std::get_if<graph::Read>(&node.operation);
      if (read != nullptr && stores[read->store].is_spool) {
        CHECK(stores[read->store].type == read->type);
        reads.push_back(*read);
      }
    }
  }
  REQUIRE(!reads.empty());
  return reads;
}

/// Runs every host step on counts made from `seed`, and returns the bits of every table's values.
std::vector<std::uint64_t> tables_after_host_steps(const Graph& graph, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<std::uint64_t> bits;
  for (const graph::Node& node : graph) {
    if (node.only_measures()) {
      std::vector<std::uint64_t> counts(node.routine()->counters.count());
      std::ranges::generate(counts, [&] { return random() % 3 == 0 ? random() % 1000 : 0; });
      node.routine()->counters.read(counts);
    } else if (const auto* table = std::get_if<graph::Table>(&node.operation)) {
      std::vector<double> values(node.size.area());
      table->fill(Rect::of(node.size), values);
      for (const double value : values) {
        bits.push_back(std::bit_cast<std::uint64_t>(value));
      }
    }
  }
  return bits;
}

}  // namespace

TEST_CASE("the common type is the narrowest that holds both") {
  const auto common = [](SampleType a, SampleType b) {
    return graph::common_type({a, false}, {b, false});
  };
  CHECK(common(SampleType::uint8, SampleType::uint8) == uint8_type);
  CHECK(common(SampleType::uint8, SampleType::int8) == int16_type);
  CHECK(common(SampleType::uint16, SampleType::int8).integer == SampleType::int32);
  CHECK(common(SampleType::uint32, SampleType::int8) == real_type);
  CHECK(graph::common_type(uint8_type, real_type) == real_type);
  CHECK(graph::common_type(uint8_type, uint8_type.or_missing(true)).may_be_missing);
}

TEST_CASE("a stage that only picks samples keeps its input's type") {
  const std::string stage =
      GENERATE("crop: 2", "flip", "rotate: 90", "rotate: {degrees: 20, filter: nearest}",
               "pad: {margin: 3, edge: zero}", "bands: [0, 0]", "stack: [input, input]",
               "median: 1", "median: 8", "erode: 30", "close: {radius: 3, shape: disk}",
               "resize: {scale: 2, filter: nearest}", "resize: {scale: 0.3, filter: mode}",
               "reduce: {op: max, images: [input, input]}");
  CAPTURE(stage);
  CHECK(result_of({stage}, header_of(SampleType::int16)).type == int16_type);
  CHECK(result_of({stage}, header_of(SampleType::float32)).type == real_type);
}

TEST_CASE("arithmetic gives the real type, whatever type the result is stored in") {
  const std::string stage =
      GENERATE("gaussian_blur: 1", "resize: 0.5", "rotate: 20", "rescale: uint16", "stretch",
               "reduce: {op: median, images: [input, input]}", "background: 0.5");
  CAPTURE(stage);
  CHECK(result_of({stage}).type == real_type);
}

TEST_CASE("a stage that makes whole numbers declares their type") {
  const ImageInfo floats = header_of(SampleType::float32);
  CHECK(result_of({"threshold: 9"}, header_of(SampleType::int16)).type == uint8_type);
  CHECK(result_of({"threshold: 9"}, floats).type == uint8_type.or_missing(true));
  CHECK(result_of({"colormap: viridis"}, floats).type == uint8_type);
  CHECK(result_of({"top_hat: 2"}).type == uint8_type);
  CHECK(result_of({"top_hat: 2"}, header_of(SampleType::int16)).type == real_type);
}

TEST_CASE("a type says whether samples may be missing") {
  const ImageInfo with_nodata = header_of(SampleType::uint8, 7);
  const NodeType with_holes = uint8_type.or_missing(true);
  CHECK(result_of({"dilate: 2"}, with_nodata).type == with_holes);
  CHECK(result_of({"pad: {margin: 1, edge: nodata}"}).type == with_holes);
  CHECK(result_of({"background: 3"}, with_nodata).type == uint8_type);
  // An even count of valid samples has a median that lies between two.
  CHECK(result_of({"median: 2"}, with_nodata).type == real_type);
}

TEST_CASE("a formula has the narrowest type that holds all of its results") {
  const auto [formula, type] = GENERATE(table<std::string, NodeType>({
      {"255 - v", uint8_type},
      {"v + 1", {SampleType::uint16, false}},
      {"v - 128", {SampleType::int8, false}},
      {"v * v * 2 - x", {SampleType::int32, false}},
      {"clamp(v - 300, -5, 200)", {SampleType::int8, false}},
      {"(v * 257) >> 8 & 255", uint8_type},
      {"(v << 8) // 256 + v % 1", uint8_type},
      {"abs(v - 255)", uint8_type},
      {"v > 0.5", uint8_type},
      {"valid(v / 3)", uint8_type},
      {"sqrt(v - 9) > 1", uint8_type.or_missing(true)},
      {"where(v > 3, v, nodata)", uint8_type.or_missing(true)},
      {"v / 2", real_type},
      {"v + 0.5", real_type},
      {"v // x", real_type},
      {"v * 100000", real_type},
      // These two can give a negative zero.
      {"-v", real_type},
      {"(v - 1) * x", real_type},
  }));
  CAPTURE(formula);
  CHECK(result_of({fmt::format("expr: '{}'", formula)}).type == type);
}

TEST_CASE("a node has the kind of its image") {
  ImageInfo labels = header_of(SampleType::uint16);
  labels.kind = ImageKind::labels;
  CHECK(result_of({"median: 1", "resize: 0.5"}, labels).kind == ImageKind::labels);
  CHECK(result_of({"gaussian_blur: 1"}, labels).kind == ImageKind::measurement);
  CHECK(result_of({"expr: v + 1"}, labels).kind == ImageKind::measurement);
  CHECK(result_of({"colormap: viridis"}, labels).kind == ImageKind::picture);
}

TEST_CASE("a spool has the narrowest type that loses no value") {
  const ImageInfo bytes = header_of(SampleType::uint8);
  const ImageInfo bytes_with_nodata = header_of(SampleType::uint8, 7);
  CHECK(spools_of({"erode: 1"}, bytes).front().type == SampleType::uint8);
  CHECK(spools_of({"gaussian_blur: 1"}, bytes).front().type == SampleType::float32);
  // Between its two axes, an erosion is infinite where all of its samples are missing.
  CHECK(spools_of({"erode: 1"}, bytes_with_nodata).front().type == SampleType::float32);

  const graph::Read with_holes = spools_of({"flip", "median: 1"}, bytes_with_nodata).front();
  CHECK(with_holes.type == SampleType::uint16);
  CHECK(with_holes.nodata == 256);

  const ImageInfo wide = header_of(SampleType::int32);
  CHECK(spools_of({"erode: 1"}, wide, SampleType::float64).front().type == SampleType::int32);
  CHECK(spools_of({"erode: 1"}, wide, SampleType::float32).front().type == SampleType::float32);
}

TEST_CASE("host steps keep nothing of the plane before") {
  const std::string stage =
      GENERATE("threshold: otsu", "stretch", "clahe: {grid: 2}", "flat_field: input");
  const SampleType type = GENERATE(SampleType::uint8, SampleType::uint32);
  CAPTURE(stage, traits(type).name);
  const Graph reused = describe_chain({stage}, header_of(type)).graph;
  const Graph fresh = describe_chain({stage}, header_of(type)).graph;
  const std::vector<std::uint64_t> first_plane = tables_after_host_steps(reused, 1);
  const std::vector<std::uint64_t> second_plane = tables_after_host_steps(reused, 2);
  CHECK((second_plane != first_plane));
  CHECK((second_plane == tables_after_host_steps(fresh, 2)));
}

}  // namespace millrace::plan
