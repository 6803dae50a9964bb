#include "run/shards/planes.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <memory>
#include <utility>

#include "formats/driver.hpp"
#include "formats/parts.hpp"

namespace millrace::run {
namespace {

formats::Entry series_of(std::int64_t plane, const plan::KeptLevel& kept) {
  return formats::Address{plane, kept.output}.entry(formats::Content::lossless_level, kept.level);
}

/// Leaves out other shards' blocks, and those that the part already holds.
void narrow_stores(std::vector<OpenStore>& stores, const Preparation& prepared, std::int64_t plane,
                   formats::PartFile& file, const formats::PartSet& known) {
  for (const auto& [id, share] : prepared.share) {
    const plan::Store& store = prepared.plan.stores[id];
    OpenStore& open = stores[id];
    const formats::Entry series =
        store.kept ? series_of(plane, *store.kept)
                   : formats::Address{plane, prepared.parts.at(id).output}.entry(open.part);
    if (store.kept) {
      open.spool = formats::lossless_sink(file, series);
      open.sink = open.spool.get();
    }
    open.keep_within(store.layout.grid, share);
    for (const formats::Stored& block : known.find(series)) {
      open.leave_out(store.layout.grid, block.entry.index);
    }
  }
}

}  // namespace

void fill_part(ItemWork& work, const job::Job& job, InputFiles& inputs, formats::PartFile& file,
               const formats::PartSet& known, const Slicer& slicer) {
  for (std::int64_t plane = 0; plane < inputs.planes().count; ++plane) {
    Preparation prepared = work.prepare(job, inputs, plane);
    std::vector<std::unique_ptr<formats::BlockSink>> owned;
    std::vector<formats::BlockSink*> sinks;
    for (std::size_t index = 0; index < job.outputs.size(); ++index) {
      owned.push_back(formats::builtin_drivers()
                          .writer_for(job.outputs[index].path)
                          .create_part_sink(file, {plane, index}, job.outputs[index].path,
                                            prepared.outputs[index], prepared.formats[index]));
      sinks.push_back(owned.back().get());
    }
    std::vector<OpenStore> stores = open_stores(prepared, sinks);
    narrow_stores(stores, prepared, plane, file, known);

    std::vector<KeptCounts::Slicing> slicings;
    std::ranges::transform(prepared.measurements, std::back_inserter(slicings), slicer);
    KeptCounts counts(known, file, plane, prepared.measurements, slicings);
    work.run_plane(plane, prepared, std::move(stores), &counts);
  }
}

job::Job as_merge(job::Job job, int shards) {
  job.portion = {.step = job::Portion::Step::merge, .shard = {0, shards}};
  // A shape that was chosen for the whole job has nothing to do with its last levels.
  job.resources.launch = {};
  return job;
}

void join_parts(ItemWork& work, InputFiles& inputs, OutputFiles& outputs,
                const formats::PartSet& parts, int shards) {
  const job::Job job = as_merge(work.job(), shards);
  for (std::int64_t plane = 0; plane < inputs.planes().count; ++plane) {
    Preparation prepared = work.prepare(job, inputs, plane);
    const std::vector<formats::DatasetWriter*> sinks = work.begin_plane(plane, prepared, outputs);
    std::vector<OpenStore> stores = open_stores(prepared, {sinks.begin(), sinks.end()});
    std::vector<int> copied_levels(sinks.size(), std::numeric_limits<int>::max());
    for (plan::StoreId id = 0; id < stores.size(); ++id) {
      if (const plan::Store& store = prepared.plan.stores[id]; store.kept) {
        const Grid& grid = store.layout.grid;
        stores[id].source =
            formats::lossless_source(parts, series_of(plane, *store.kept),
                                     {grid.image, store.bands, store.type}, grid.block);
        copied_levels[store.kept->output] = store.kept->level;
      }
    }
    work.with_writers(prepared, [&](const formats::Copying& copying) {
      for (std::size_t index = 0; index < sinks.size(); ++index) {
        sinks[index]->copy_from(parts, {plane, index}, copied_levels[index], copying);
      }
    });
    work.run_plane(plane, prepared, std::move(stores), nullptr);
    work.end_plane(plane, prepared, outputs);
  }
}

}  // namespace millrace::run
