#include "run/shards/batch_share.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <system_error>
#include <utility>
#include <vector>

#include "core/units.hpp"
#include "formats/driver.hpp"

namespace millrace::run {
namespace {

/// A file that is not there fails in whichever shard has it.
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

/// In rising order. From the largest down, each goes to the shard that has least.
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

bool can_be_made_in_parts(const job::Job& job) {
  return std::ranges::all_of(job.outputs, [](const job::Output& output) {
    return formats::builtin_drivers().writer_for(output.path).abilities().can_be_made_in_parts;
  });
}

bool is_shared_by_regions(const job::Batch& batch) {
  return batch.size() == 1 && can_be_made_in_parts(batch.job(0));
}

void assign_portion(job::Batch& batch, job::Portion portion) {
  using enum job::Portion::Step;
  portion.recipe = batch.recipe();
  if (portion.step != whole && !is_shared_by_regions(batch)) {
    if (portion.step == part) {
      batch.keep_only(items_of(sizes_of(batch), portion.shard));
    } else if (portion.step == measure) {
      batch.keep_only({});
    }
    portion.step = portion.step == merge ? check : whole;
  }
  batch.portion() = std::move(portion);
}

}  // namespace millrace::run
