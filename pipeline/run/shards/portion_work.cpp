#include "run/shards/portion_work.hpp"

#include <algorithm>
#include <vector>

#include "plan/regions.hpp"

namespace millrace::run {
namespace {

using Step = job::Portion::Step;

template <typename Predicate>
bool reads_any(const plan::Pass& pass, const plan::Work& work, const Predicate& is_such) {
  return std::ranges::any_of(plan::order_of_reads(pass),
                             [&](const auto& read) { return is_such(work.stores[read.first]); });
}

Step step_of(const plan::Pass& pass, const plan::Work& work) {
  if (pass.measures()) {
    return Step::measure;
  }
  // Before planning, the only spools are those of levels.
  return reads_any(pass, work, [](const plan::Store& store) { return store.is_spool; })
             ? Step::merge
             : Step::part;
}

}  // namespace

void keep_portion(const job::Portion& portion, const plan::Description& description,
                  plan::Work& work, Preparation& prepared) {
  if (portion.step == Step::whole) {
    return;
  }
  const std::vector<int> rounds = plan::measuring_rounds(description.graph, description.writes);
  prepared.measurements.clear();
  for (const plan::Pass& pass : work.passes) {
    const plan::Cuts cuts = plan::cuts_for(pass, work.stores);
    if (pass.measures()) {
      const auto is_sequential = [](const plan::Store& store) { return store.layout.sequential; };
      prepared.measurements.push_back({pass.size(), cuts, reads_any(pass, work, is_sequential),
                                       rounds.at(prepared.measurements.size())});
    } else if (step_of(pass, work) == Step::part) {
      const Rect region =
          plan::region_of({pass.size(), pass.whole_blocks(work.stores)}, portion.shard, cuts);
      for (const plan::Write& write : pass.writes) {
        prepared.share[write.store] = write.share_of(region);
      }
    }
  }
  // A part needs its measuring passes too, if only to conclude from their counts.
  std::erase_if(work.passes, [&](const plan::Pass& pass) {
    return step_of(pass, work) != portion.step && (!pass.measures() || portion.step != Step::part);
  });
}

}  // namespace millrace::run
