#include "server/worker/weighing.hpp"

#include <algorithm>

#include "batch/job_run.hpp"
#include "plan/regions.hpp"

namespace millrace::server {
namespace {

constexpr std::int64_t most_small_px = 64'000'000;
constexpr std::int64_t most_medium_px = 512'000'000;
/// Any file takes about as long as these.
constexpr std::int64_t least_item_px = 250'000;

/// It leaves out what a crop never reads.
std::int64_t planned_pixels(const plan::Plan& plan) {
  std::int64_t most_px = 0;
  for (const plan::PlannedPass& planned : plan.passes()) {
    const Size size = planned.pass.size();
    most_px = std::max(most_px, size.area());
    for (const auto& [id, rect] :
         plan::infer_bounds(planned.pass, {0, 0, size.width, size.height}).stores) {
      const BlockLayout& layout = plan.stores[id].layout;
      most_px = std::max(most_px, layout.sequential ? layout.grid.image.area() : rect.area());
    }
  }
  return most_px;
}

std::int64_t item_pixels(const job::Job& job, const plan::EngineCaps& sharing) {
  plan::BoundJob bound(job, sharing);
  std::int64_t plane_px = 0;
  for (const graph::Node& node : bound.description(0)->graph) {
    plane_px = std::max(plane_px, node.size.area());
  }
  // Planning takes longer, but it finds a job that can never fit, which must wait for nothing.
  if (plane_px > most_small_px / bound.planes().count) {
    plane_px = planned_pixels(batch::plan_for_this_machine(bound, {}));
  }
  return std::min(plane_px, most_medium_px + 1) * bound.planes().count;
}

}  // namespace

JobSize Weight::size() const {
  if (pixels <= most_small_px) {
    return JobSize::small;
  }
  return pixels <= most_medium_px ? JobSize::medium : JobSize::large;
}

Weight weigh(const job::Batch& batch, const plan::EngineCaps& sharing) {
  Weight weight{.is_brief = true};
  for (std::size_t index = 0; index < batch.size() && weight.size() != JobSize::large; ++index) {
    std::int64_t pixels = least_item_px;
    try {
      pixels = std::max(pixels, item_pixels(batch.job(index), sharing));
    } catch (const Error&) {
      pixels = least_item_px;  // Its run will say what is wrong.
    }
    weight.pixels += pixels;
    weight.is_brief = weight.is_brief && pixels <= most_small_px;
  }
  return weight;
}

bool fits_in_reserve(const job::Batch& batch, const plan::EngineCaps& sharing) {
  try {
    const job::Job job = batch.job(0);
    plan::BoundJob bound(job, sharing);
    const plan::Plan plan = batch::plan_for_this_machine(bound, {});
    return std::ranges::all_of(plan.passes(), [&](const plan::PlannedPass& planned) {
      const plan::Schedule& schedule = planned.schedule;
      return memory::Bytes{schedule.device_bytes, schedule.host_bytes}.fits_in(sharing.reserve);
    });
  } catch (const Error&) {
    return true;  // It will fail before it asks for any.
  }
}

}  // namespace millrace::server
