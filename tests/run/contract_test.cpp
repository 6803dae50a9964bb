#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "engine_fixture.hpp"
#include "examples.hpp"
#include "job/request.hpp"
#include "opencl_spy.hpp"
#include "plan/describe.hpp"
#include "stages/builtin.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {
namespace {

/// The inputs that graph::Definition::examples are written for.
struct ExampleFixture : EngineFixture {
  explicit ExampleFixture(std::optional<double> nodata) : EngineFixture(picture_of(3, nodata)) {
    write_picture(folder / "grey.tif", picture_of(1, nodata), {.tile_px = 32});
  }

  static Picture picture_of(int bands, std::optional<double> nodata) {
    ImageInfo info = on_the_map(image_of({93, 50}, bands));
    info.nodata = nodata;
    return Picture::noise(info);
  }

  Job example(const std::string& stage) const {
    return job({with_its_file(stage, folder / "")},
               Job::from_yaml("inputs: {input: in.tif, grey: grey.tif}"))
        .input("grey", folder / "grey.tif");
  }
};

/// Each example of each stage, or of the one that MILLRACE_TEST_STAGE names.
std::vector<std::string> example_stages() {
  const char* only = std::getenv("MILLRACE_TEST_STAGE");  // NOLINT(concurrency-mt-unsafe)
  const graph::Registry registry = stages::builtin_stages();
  std::vector<std::string> stages;
  for (const graph::Definition& definition : registry.all()) {
    CAPTURE(definition.name);
    REQUIRE(!definition.examples.empty());
    for (const std::string& example : definition.examples) {
      if (only == nullptr || definition.name == only) {
        stages.push_back(
            fmt::format("{}: {}\n{}", definition.name, example,
                        definition.takes == graph::Takes::one_band ? "from: grey" : ""));
      }
    }
  }
  REQUIRE(!stages.empty());
  return stages;
}

std::vector<float> samples_of(const Picture& picture) {
  std::vector<float> samples(picture.bytes.size() / sizeof(float));
  std::memcpy(samples.data(), picture.bytes.data(), picture.bytes.size());
  return samples;
}

/// The comparison is not exact, because the two forms of a kernel call the scalar and the vector
/// versions of built-in functions such as exp, which may round differently.
bool equal_but_for_built_ins(float one, float other) {
  return std::isnan(one) ? std::isnan(other) : std::abs(one - other) <= 0.01F;
}

/// The type that a stage declares for its result, given the inputs of an ExampleFixture.
graph::NodeType declared_type(const std::string& stage, std::optional<double> nodata) {
  const graph::Registry registry = stages::builtin_stages();
  const job::Request request{
      .text = "inputs: {input: in.tif, grey: grey.tif}", .stages = {stage}, .output = "out.tif"};
  const plan::Description description = plan::describe(
      job::check(request, registry),
      {ExampleFixture::picture_of(3, nodata).info, ExampleFixture::picture_of(1, nodata).info});
  return description.graph[description.results.front().values].type;
}

/// The system tests compare the CPU's form of each kernel with the reference.
void check_gpu_forms(std::optional<double> nodata) {
  ExampleFixture fixture(nodata);
  for (const std::string& stage : example_stages()) {
    CAPTURE(stage);
    const Job job = fixture.example(stage);
    const auto samples = [&](bool as_gpu) {
      const OpenClSpy spy({.as_gpu = as_gpu});
      return samples_of(fixture.in_one_chunk(job));
    };
    CHECK(std::ranges::equal(samples(true), samples(false), equal_but_for_built_ins));
  }
}

/// Poison shows a kernel that reads beyond the region that its stage declared.
void check_awkward_chunks(std::optional<double> nodata) {
  ExampleFixture fixture(nodata);
  for (const std::string& stage : example_stages()) {
    CAPTURE(stage);
    Job job = fixture.example(stage);
    const Picture whole = fixture.in_one_chunk(job);
    for (const char* chunk : {"7x5", "93x1", "1x50", "13x33"}) {
      CAPTURE(chunk);
      const OpenClSpy spy({.poison = true});
      const Report report = fixture.engine.run(job.resource("chunk", chunk));
      CHECK(fixture.take_output(report).same_pixels(whole));
      CHECK(report.items.front().chunks > 1);
    }
  }
}

}  // namespace

TEST_CASE("every stage gives the whole image's pixels in awkward chunks of poisoned memory",
          "[contract]") {
  check_awkward_chunks(200);
}

// Without nodata a CPU takes its typed paths, so this compiles every example once more.
TEST_CASE("awkward chunks change no pixel without nodata either", "[contract][.slow]") {
  check_awkward_chunks(std::nullopt);
}

TEST_CASE("every stage gives the same values in the form that a GPU gets", "[contract]") {
  check_gpu_forms(200);
}

// An image without nodata gets other kernels, so this compiles every example twice more.
TEST_CASE("every stage's form for a GPU agrees without nodata too", "[contract][.slow]") {
  check_gpu_forms(std::nullopt);
}

TEST_CASE("every stage's results are of the integer type that it declares", "[contract]") {
  constexpr double nodata = 200;
  ExampleFixture fixture(nodata);
  for (const std::string& stage : example_stages()) {
    CAPTURE(stage);
    const graph::NodeType type = declared_type(with_its_file(stage, fixture.folder / ""), nodata);
    if (!type.integer) {
      continue;
    }
    const Picture result = fixture.in_one_chunk(fixture.example(stage));
    const auto is_of_type = [&](float sample) {
      if (std::isnan(sample) || sample == result.info.nodata) {
        return type.may_be_missing;
      }
      // The output moves a valid sample that equals its nodata value to the next float.
      const bool was_moved = result.info.nodata && std::abs(sample - *result.info.nodata) < 1e-4;
      return was_moved ||
             (can_hold(*type.integer, sample) && (sample != 0 || !std::signbit(sample)));
    };
    CHECK(std::ranges::all_of(samples_of(result), is_of_type));
  }
}

TEST_CASE("the shape of a work-item changes no pixel of a stage that works in strips", "[costly]") {
  EngineFixture fixture(Picture::noise(image_of({93, 50}, 3)));
  const OpenClSpy spy({.as_gpu = GENERATE(false, true), .poison = true});
  Job job = fixture.job({"median: 8", "median: 2", "gaussian_blur: 11"});
  const Picture whole = fixture.in_one_chunk(job);
  job.resource("work_item", "2x3").resource("work_group", "3x5").resource("chunk", "37x21");
  CHECK(fixture.take_output(fixture.engine.run(job)).same_pixels(whole));
}

TEST_CASE("a GPU's small histograms give the same median of 16 bits", "[costly]") {
  EngineFixture fixture(Picture::noise(image_of({21, 70}, 1, SampleType::uint16)));
  const Picture on_cpu = fixture.in_one_chunk(fixture.job({"median: 8"}));
  const OpenClSpy spy({.as_gpu = true});
  CHECK(fixture.in_one_chunk(fixture.job({"median: 8"})).same_pixels(on_cpu));
}

}  // namespace millrace::test
