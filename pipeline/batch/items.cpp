#include "batch/items.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <system_error>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/units.hpp"
#include "formats/zarr/driver.hpp"
#include "plan/bound_job.hpp"
#include "plan/input_datasets.hpp"
#include "storage/output_record.hpp"

namespace millrace::batch {
namespace {

/// Estimates each item's work by its inputs' sizes. A missing file fails later, in its own shard.
std::vector<std::int64_t> sizes_of(const job::Batch& batch) {
  constexpr std::int64_t bytes_for_any_item = 64 * kib;
  std::vector<std::int64_t> sizes(batch.size(), bytes_for_any_item);
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    for (const std::filesystem::path& input : batch.job(index).input_paths()) {
      std::error_code problem;
      const auto bytes = static_cast<std::int64_t>(std::filesystem::file_size(input, problem));
      sizes[index] += problem ? 0 : bytes;
    }
  }
  return sizes;
}

/// Returns one shard's items, in rising order. Items are dealt from the largest down, each to the
/// shard that has least so far.
std::vector<std::size_t> items_of(const std::vector<std::int64_t>& sizes, Shard shard) {
  std::vector<std::size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t item) { return std::pair(-sizes[item], item); });
  std::set<std::pair<std::int64_t, int>> loads;
  for (int index = 0; index < shard.count; ++index) {
    loads.emplace(0, index);
  }
  std::vector<std::size_t> own;
  for (const std::size_t item : order) {
    const auto [load, index] = loads.extract(loads.begin()).value();
    loads.emplace(load + sizes[item], index);
    if (index == shard.index) {
      own.push_back(item);
    }
  }
  std::ranges::sort(own);
  return own;
}

}  // namespace

job::Batch find_batch(const job::Request& request, const graph::Registry& registry,
                      const formats::DriverTable& drivers) {
  const auto input_planes = [&](const job::Input& input) {
    try {
      return plan::open_input(input, input.reading, drivers)->planes();
    } catch (const Error&) {
      return Planes();  // The item's run will report the error.
    }
  };
  const auto output_planes = [&](const job::Job& job) {
    std::vector<Planes> planes(job.outputs.size());
    try {
      const plan::BoundJob bound(job, {}, drivers);
      for (std::size_t output = 0; output < planes.size(); ++output) {
        planes[output] = bound.planes_of(output);
      }
    } catch (const Error&) {
      return planes;  // The item's run will report the error.
    }
    return planes;
  };
  const auto is_output = [](const std::filesystem::path& path) {
    return storage::recorded_maker(path).has_value();
  };
  const auto images_in_store = [](const job::Input& input) {
    try {
      return formats::zarr::several_images_in({input.path, input.sandbox});
    } catch (const Error&) {
      return std::vector<std::string>();  // The item's run will report the error.
    }
  };
  return job::check_batch(
      request, registry,
      {input_planes, output_planes, is_output, drivers.input_extensions(), images_in_store});
}

bool can_be_made_in_parts(const job::Job& job, const formats::DriverTable& drivers) {
  return std::ranges::all_of(job.outputs, [&](const job::Output& output) {
    return drivers.writer_for(output.path, output.format.layout).abilities().can_be_made_in_parts;
  });
}

bool is_divided_by_regions(const job::Batch& batch, const formats::DriverTable& drivers) {
  return batch.size() == 1 && can_be_made_in_parts(batch.job(0), drivers);
}

void assign_portion(job::Batch& batch, job::Portion portion, const formats::DriverTable& drivers) {
  using enum job::Portion::Phase;
  portion.recipe = batch.recipe();
  if (portion.phase != whole && !is_divided_by_regions(batch, drivers)) {
    if (portion.phase == part) {
      batch.keep_only(items_of(sizes_of(batch), portion.shard));
    } else if (portion.phase == measure) {
      batch.keep_only({});
    }
    portion.phase = portion.phase == merge ? check : whole;
  }
  portion.is_only_item = batch.size() == 1;
  batch.portion() = std::move(portion);
}

}  // namespace millrace::batch
