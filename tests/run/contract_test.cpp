#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <cmath>
#include <cstring>
#include <map>

#include "driver.hpp"
#include "stages/builtin.hpp"
#include "workbench.hpp"

namespace millrace::test {
namespace {

/// A new stage adds a line here.
const std::map<std::string, std::string>& example_parameters() {
  static const std::map<std::string, std::string> examples{
      {"convolve", "{mask: [[1, 0, -2, 4, 1]], edge: zero}"},
      {"crop", "{x: 3, y: 5, width: 77, height: 41}"},
      {"expr", "v * x - y"},
      {"gamma", "2.2"},
      {"gaussian_blur", "{sigma: 4, edge: mirror}"},
      {"linearize", "{}"},
      {"mandelbrot", "{width: 93, height: 50}"},
      {"median", "2"},
      {"resize", "0.7"},
      {"unsharp", "1.5"},
  };
  return examples;
}

/// Those, and the parameters for which a stage takes another method.
std::vector<std::string> example_stages() {
  std::vector<std::string> stages{"gaussian_blur: {sigma: 11, edge: mirror}", "median: 1",
                                  "median: 8", "resize: 1.7"};
  for (const auto& [name, parameters] : example_parameters()) {
    stages.push_back(fmt::format("{}: {}", name, parameters));
  }
  return stages;
}

std::vector<float> samples_of(const Picture& picture) {
  std::vector<float> samples(picture.bytes.size() / sizeof(float));
  std::memcpy(samples.data(), picture.bytes.data(), picture.bytes.size());
  return samples;
}

bool nearly_equal(float one, float other) {
  return std::isnan(one) ? std::isnan(other) : std::abs(one - other) <= 0.01F;
}

}  // namespace

// Poison shows a kernel that reads beyond the region that its stage declared.
TEST_CASE("every stage gives the whole image's pixels in awkward chunks of poisoned memory") {
  ImageInfo info = image_of({93, 50});
  info.nodata = 200;
  Workbench bench(Picture::noise(info));
  const stage::Registry registry = stages::builtin_stages();
  for (const stage::Definition& definition : registry.all()) {
    CAPTURE(definition.name);
    REQUIRE(example_parameters().contains(definition.name));
  }
  for (const std::string& stage : example_stages()) {
    CAPTURE(stage);
    Job job = bench.job({stage});
    const Picture whole = bench.in_one_chunk(job);
    for (const char* chunk : {"7x5", "93x1", "1x50", "17x33"}) {
      CAPTURE(chunk);
      const Driver driver({.poison = true});
      const Report report = bench.engine.run(job.resource("chunk", chunk));
      CHECK(bench.take_output(report).same_pixels(whole));
      CHECK(report.items.front().chunks > 1);
    }
  }
}

// The system tests compare the CPU's form of each kernel with the reference.
TEST_CASE("every stage gives the same values in the form that a GPU gets") {
  ImageInfo info = image_of({93, 50});
  info.nodata = GENERATE(std::optional<double>(), std::optional<double>(200));
  Workbench bench(Picture::noise(info));
  for (const std::string& stage : example_stages()) {
    CAPTURE(stage, info.nodata.has_value());
    const Job job = bench.job({stage});
    const auto samples = [&](bool as_gpu) {
      const Driver driver({.as_gpu = as_gpu});
      return samples_of(bench.in_one_chunk(job));
    };
    CHECK(std::ranges::equal(samples(true), samples(false), nearly_equal));
  }
}

TEST_CASE("the shape of a work-item changes no pixel of a stage that works in strips") {
  Workbench bench(Picture::noise(image_of({93, 50}, 3)));
  const Driver driver({.as_gpu = GENERATE(false, true), .poison = true});
  Job job = bench.job({"median: 8", "median: 2", "gaussian_blur: 11"});
  const Picture whole = bench.in_one_chunk(job);
  job.resource("work_item", "2x3").resource("work_group", "3x5").resource("chunk", "37x21");
  CHECK(bench.take_output(bench.engine.run(job)).same_pixels(whole));
}

TEST_CASE("a GPU's small histograms give the same median of 16 bits") {
  Workbench bench(Picture::noise(image_of({21, 70}, 1, SampleType::uint16)));
  const Picture on_cpu = bench.in_one_chunk(bench.job({"median: 8"}));
  const Driver driver({.as_gpu = true});
  CHECK(bench.in_one_chunk(bench.job({"median: 8"})).same_pixels(on_cpu));
}

}  // namespace millrace::test
