
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "core/units.hpp"
#include "job/request.hpp"
#include "plan/bounds.hpp"
#include "plan/codegen/tabulation.hpp"
#include "plan/describe.hpp"
#include "plan/scheduling.hpp"
#include "stages/builtin.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/random.hpp"

namespace millrace::plan {
namespace {

constexpr Size large_image{16507, 21244};
constexpr KernelStyle cpu_style{.lanes = 16, .item = {1024, 4}};

/// From 8-bit tiles of 512 to the same.
Work work_for(const std::vector<std::string>& stages, Size size = large_image, int bands = 3) {
  static const graph::Registry registry = stages::builtin_stages();
  const job::Request request{.inputs = {{"", "in.tif"}}, .stages = stages, .output = "out.tif"};
  const ImageInfo input{.size = size, .bands = bands};
  const Description description = describe(job::check(request, registry), {input});
  const auto store_of = [](const ImageInfo& info) {
    return Store{"file", {{info.size, {512, 512}}}, info.bands, info.type};
  };
  return {{store_of(input), store_of(description.outputs.front())},
          passes_by_size(description.graph, description.writes)};
}

Limits card_with(std::int64_t device_bytes, std::int64_t host_bytes) {
  return {.device_bytes = device_bytes,
          .max_alloc_bytes = device_bytes,
          .host_bytes = host_bytes,
          .threads = 16,
          .speed = {.operations_per_s = 1e12, .launch_s = 1e-5, .parallel_px = 50'000}};
}

void check_within(const ScheduledWork& plan, const Limits& limits) {
  for (const PlannedPass& planned : plan.passes) {
    CHECK(planned.schedule.device_bytes <= limits.device_bytes);
    CHECK(planned.schedule.host_bytes <= limits.host_bytes);
    CHECK(planned.schedule.buffers.largest_bytes() <= limits.max_alloc_bytes);
  }
}

}  // namespace

TEST_CASE("bounds are inferred through halos and crops") {
  const Pass pass = work_for({"median: 2", "crop: 100", "gaussian_blur: 1"}).passes.front();
  CHECK(infer_bounds(pass, {500, 600, 10, 20}).stores.at(0) == Rect{595, 695, 20, 30});
  // The blur's edge is the crop's, so only the median looks past it.
  CHECK(infer_bounds(pass, {0, 0, 10, 20}).stores.at(0) == Rect{98, 98, 17, 27});
}

TEST_CASE("point stages, unpacking and packing are one kernel with no intermediate") {
  const Program program =
      fuse(work_for({"gamma: 2", "linearize", "expr: v + 1"}).passes.front(), {});
  CHECK(program.kernels.size() == 1);
  CHECK(program.intermediate_count == 0);
}

TEST_CASE("a CPU moves and resamples stored samples with no kernel to unpack them") {
  const std::string stage = GENERATE("flip: x", "pad: 9", "rotate: 30");
  const Pass pass = work_for({"crop: 5", stage}).passes.front();
  CHECK(fuse(pass, cpu_style).intermediate_count == 0);
  CHECK(fuse(pass, {}).intermediate_count == 1);
}

TEST_CASE("a CPU's buffer is narrow if all its windows accept that") {
  const Pass opening = work_for({"open: 25"}).passes.front();
  const Program program = fuse(opening, cpu_style);
  CHECK(program.narrow.size() == program.intermediate_of.size());
  CHECK(fuse(opening, {}).narrow.empty());
  CHECK(fuse(work_for({"sobel", "erode: 1"}).passes.front(), cpu_style).narrow.empty());
}

TEST_CASE("costly point stages on 8 bits share one table on a CPU") {
  const auto chain_lengths = [](const std::vector<std::string>& stages, Size item) {
    const Pass pass = work_for(stages).passes.front();
    const Kernel kernel = fuse(pass, cpu_style).kernels.back();
    std::vector<std::size_t> lengths;
    for (const auto& each : codegen::find_tabulations(pass.graph, kernel, {.item = item})) {
      lengths.push_back(each.chain.size());
    }
    return lengths;
  };
  CHECK(chain_lengths({"gamma: 2", "linearize"}, cpu_style.item) == std::vector<std::size_t>{2});
  CHECK(chain_lengths({"gamma: 2"}, {1, 1}).empty());
  CHECK(chain_lengths({"unsharp: 1", "gamma: 2"}, cpu_style.item).empty());
  CHECK(chain_lengths({"rescale: {in_range: [20, 220]}"}, cpu_style.item).empty());
}

TEST_CASE("twenty stages need no more buffers than three") {
  const auto buffers_for = [](std::size_t stages) {
    return fuse(work_for({stages, "unsharp: 1"}).passes.front(), {}).intermediate_count;
  };
  CHECK(buffers_for(20) == buffers_for(3));
}

TEST_CASE("a wide blur transposes the one buffer between its axes, even after a spool") {
  const Work work = work_for({"gaussian_blur: 1000"});
  const Program program = fuse(work.passes.front(), {});
  CHECK(program.transposed.size() == 1);
  CHECK(program.intermediate_count == 2);
  const ScheduledWork plan = schedule_work(work, card_with(32 * mib, 256 * mib));
  CHECK(plan.passes.front().program.transposed.empty());
  CHECK(plan.passes.back().program.transposed.size() == 1);
}

TEST_CASE("a ceiling is the largest square that one allocation holds") {
  Limits limits = card_with(4 * gib, 4 * gib);
  limits.max_alloc_bytes = 268'222'464;
  const ScheduledWork plan = schedule_work(work_for({"linearize"}, large_image, 4), limits);
  const Ceiling lowest = ceilings(plan.passes.front(), plan.stores, limits).front();
  CHECK(lowest.limit == "max_alloc");
  CHECK(lowest.chunk == Size{4094, 4094});
  CHECK(plan.passes.front().schedule.walk.chunks.block.area() < lowest.chunk.area() / 4);
}

TEST_CASE("a blur too wide for the budget goes through a spool, and an ordinary one does not") {
  const Limits limits = card_with(32 * mib, 256 * mib);
  CHECK(schedule_work(work_for({"gaussian_blur: 3"}), limits).passes.size() == 1);
  const ScheduledWork plan = schedule_work(work_for({"gaussian_blur: 1000"}), limits);
  CHECK(plan.passes.size() == 2);
  CHECK(plan.stores.back().is_spool);
  check_within(plan, limits);
}

TEST_CASE("a walk visits each chunk once") {
  const Walk walk{{{1000, 70}, {93, 32}}, GENERATE(1, 4, 11)};
  std::set<std::pair<std::int64_t, std::int64_t>> corners;
  std::int64_t area = 0;
  for (std::int64_t ordinal = 0; ordinal < walk.chunks.count(); ++ordinal) {
    const Rect chunk = walk.visit(ordinal, Rect::of(walk.chunks.image)).chunk;
    corners.emplace(chunk.x, chunk.y);
    area += chunk.area();
  }
  CHECK(corners.size() == 11 * 3);
  CHECK(area == 1000 * 70);
}

TEST_CASE("any work fits its limits, or the limits that are suggested for it") {
  const int case_number = GENERATE(range(0, 24));
  test::Random random(case_number);
  const Size size{random.magnitude(1, 50'000), random.magnitude(1, 50'000)};
  const std::vector<std::string> stages = random.chain(size, random.between(0, 4));
  INFO(fmt::format("case {}: {}", case_number, fmt::join(stages, "; ")));
  const Work work = work_for(stages, size);

  Limits limits = card_with(random.magnitude(64 * kib, gib), random.magnitude(mib, gib));
  if (!try_schedule(work, limits)) {
    limits = sufficient_limits(work, limits).value();
  }
  check_within(schedule_work(work, limits), limits);
}

}  // namespace millrace::plan
