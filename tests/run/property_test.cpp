#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <utility>
#include <vector>

#include "engine_fixture.hpp"
#include "examples.hpp"
#include "opencl_spy.hpp"
#include "stages/builtin.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/random.hpp"

namespace millrace::test {
namespace {

Picture any_picture(Random& random) {
  using enum SampleType;
  const Size size{random.magnitude(20, 700), random.magnitude(20, 700)};
  ImageInfo info =
      image_of(size, random.one_of({1, 1, 2, 3}), random.one_of({uint8, uint16, int16, int32}));
  if (random.one_of({false, false, true})) {
    info.nodata = 7;
  }
  if (info.bands == 2) {
    info.alpha = Alpha{1};
  }
  return Picture::noise(size.width % 2 == 0 ? on_the_map(info) : info);
}

/// The budgets are `scale` times as large as usual.
Job with_any_resources(Job job, Random& random, std::int64_t max_alloc_bytes, std::int64_t scale) {
  job.resource("device_memory", std::to_string(scale * random.magnitude(200'000, 20'000'000)));
  job.resource("host_memory", std::to_string(scale * random.magnitude(500'000, 20'000'000)));
  job.resource("max_alloc", std::to_string(max_alloc_bytes));
  job.resource("buffers", std::to_string(random.between(1, 3)));
  job.resource("threads", std::to_string(random.between(1, 5)));
  if (random.one_of({false, true})) {
    job.resource("chunk", fmt::format("{}x{}", random.magnitude(5, 800), random.magnitude(5, 800)));
  }
  job.output_option("tile", random.one_of({"0", "16", "48", "512"}));
  return job.output_option("compression", random.one_of({"none", "deflate", "lzw"}));
}

/// A random image as the job's `input`, and one band of the same size as `grey`. The stages'
/// examples refer to both.
struct RandomFixture : EngineFixture {
  explicit RandomFixture(Random& random) : RandomFixture(any_picture(random), random) {}

  RandomFixture(const Picture& picture, Random& random)
      : EngineFixture(picture, {.tile_px = random.one_of({0, 16, 64, 256})}),
        size(picture.info.size) {
    write_picture(folder / "grey.tif", Picture::noise(image_of(size)), {.tile_px = 32});
  }

  Job job_of(const std::vector<std::string>& stages) const {
    return job(stages, Job::from_yaml("inputs: {input: in.tif, grey: grey.tif}"))
        .input("grey", folder / "grey.tif");
  }

  /// Says whether the stages suit the image and each other. Nothing is compiled or run, because a
  /// valid job gets as far as finding its budget too small.
  bool accepts(const std::vector<std::string>& stages) {
    const Report report = engine.run(job_of(stages).resource("device_memory", "1"));
    REQUIRE(report.error);
    INFO(report.error->what());
    REQUIRE((report.error->kind() == ErrorKind::budget || report.error->kind() == ErrorKind::job));
    return report.error->kind() == ErrorKind::budget;
  }

  Size size;
};

/// Every stage of the registry in random order. Each stage leaves the pool when a chain takes it.
class StagePool {
 public:
  explicit StagePool(Random random) {
    for (const graph::Definition& definition : registry_.all()) {
      unused_.insert(unused_.begin() + random.between(0, std::ssize(unused_)), &definition);
    }
  }

  /// Draws a valid chain from up to `length` unused stages. It is empty if none suits the image.
  std::vector<std::string> draw_chain(RandomFixture& fixture, Random& random, std::int64_t length) {
    std::vector<std::string> chain;
    for (auto stage = unused_.begin(); stage != unused_.end() && length > 0;) {
      std::vector<std::string> longer = chain;
      if ((*stage)->takes == graph::Takes::one_band) {
        longer.emplace_back("bands: 0");
      }
      longer.push_back(
          with_its_file(with_any_arguments(**stage, random, fixture.size), fixture.folder / ""));
      // A generator later in a chain would discard the stages before it.
      const bool discards_chain = (*stage)->takes == graph::Takes::nothing && !chain.empty();
      if (!discards_chain && fixture.accepts(longer)) {
        chain = std::move(longer);
        stage = unused_.erase(stage);
        --length;
      } else {
        ++stage;
      }
    }
    return chain;
  }

  std::vector<std::string> unused_names() const {
    std::vector<std::string> names;
    names.reserve(unused_.size());
    for (const graph::Definition* stage : unused_) {
      names.push_back(stage->name);
    }
    return names;
  }

 private:
  static std::string with_any_arguments(const graph::Definition& stage, Random& random, Size size) {
    const std::string& example =
        stage.examples.at(random.between(0, std::ssize(stage.examples) - 1));
    return fmt::format("{}: {}", stage.name, random.arguments(stage.name, size).value_or(example));
  }

  const graph::Registry registry_ = stages::builtin_stages();
  std::vector<const graph::Definition*> unused_;
};

void check_with_any_resources(RandomFixture& fixture, const std::vector<std::string>& stages,
                              Random& random, bool as_gpu) {
  INFO(fmt::format("{}x{}: {}", fixture.size.width, fixture.size.height, fmt::join(stages, "; ")));
  const Picture whole = [&] {
    const OpenClSpy spy({.as_gpu = as_gpu});
    return fixture.in_one_chunk(fixture.job_of(stages));
  }();

  for (int finished = 0, attempt = 0; finished < 8; ++attempt) {
    REQUIRE(attempt < 100);
    const OpenClSpy spy({.as_gpu = as_gpu, .poison = true});
    // Some chains need more than most of the usual budgets, as for histograms of 16 bits.
    const std::int64_t scale = 1 + (attempt - finished) / 6;
    const std::int64_t max_alloc_bytes = scale * random.magnitude(100'000, 10'000'000);
    const Report report = fixture.engine.run(
        with_any_resources(fixture.job_of(stages), random, max_alloc_bytes, scale));
    if (report.error && report.error->kind() == ErrorKind::budget) {
      // Only the size of an image's objects cannot be known before its pixels are.
      const bool is_planned =
          std::string_view(report.error->what()).starts_with("the job does not fit");
      CHECK((OpenClSpy::counts().calls == 0) == is_planned);
      continue;
    }
    ++finished;
    INFO(report.json());
    CHECK(fixture.take_output(report).same_pixels(whole));
    CHECK(report.memory.device_peak_bytes <= report.memory.device_budget_bytes);
    CHECK(report.memory.host_peak_bytes <= report.memory.host_budget_bytes);
    CHECK(OpenClSpy::counts().peak_bytes == report.memory.device_peak_bytes);
    CHECK(OpenClSpy::counts().largest_bytes <= max_alloc_bytes);
    CHECK(OpenClSpy::counts().live_bytes == 0);
  }
}

}  // namespace

TEST_CASE("random chains of every stage give the same pixels in any chunks, within any budget",
          "[costly]") {
  StagePool pool(Random(0));
  for (int case_number = 1; case_number < 100 && !pool.unused_names().empty(); ++case_number) {
    CAPTURE(case_number);
    Random random(case_number);
    RandomFixture fixture(random);
    const std::vector<std::string> stages = pool.draw_chain(fixture, random, random.between(3, 6));
    if (!stages.empty()) {
      check_with_any_resources(fixture, stages, random, case_number % 2 == 1);
    }
  }
  // A stage is left over if no random image suits its examples.
  CAPTURE(pool.unused_names());
  CHECK(pool.unused_names().empty());
}

TEST_CASE("random chains of wide filters and resizes give the same pixels in any chunks") {
  const int case_number = GENERATE(range(100, 104));
  CAPTURE(case_number);
  Random random(case_number);
  RandomFixture fixture(random);
  check_with_any_resources(fixture, random.chain(fixture.size, random.between(2, 4)), random,
                           case_number % 2 == 1);
}

}  // namespace millrace::test
