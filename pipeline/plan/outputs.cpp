#include "plan/outputs.hpp"

#include <utility>

#include "plan/masks.hpp"
#include "plan/packing.hpp"

namespace millrace::plan {
namespace {

/// An output keeps a mask where it has no nodata value to stand in for it, and where it is only a
/// copy of the masked input.
void add_output(Description& description, const job::Output& output, StoreId store,
                const stage::Image& result, bool inputs_declare_nodata) {
  ImageInfo stored = stored_info(output, result.info, inputs_declare_nodata);
  const std::optional<MovedUnderMask> moved =
      output.nodata.value ? std::nullopt : move_under_mask(description.graph, result.node);
  stored.masked = moved || (!description.masks.empty() && result.may_be_missing && !stored.nodata);

  const NodeId node = moved ? moved->samples : result.node;
  description.writes.push_back(
      {node, store, packing_for(stored, result.info, moved_read(description.graph, node))});
  description.results.push_back({result.node, moved ? std::optional(moved->mask) : std::nullopt});
  description.outputs.push_back(std::move(stored));
}

}  // namespace

void add_outputs(Description& description, const job::Job& job,
                 const std::vector<stage::Image>& images, bool inputs_declare_nodata) {
  for (const job::Output& output : job.outputs) {
    add_output(description, output, job.inputs.size() + description.writes.size(),
               images.at(output.from), inputs_declare_nodata);
  }
}

}  // namespace millrace::plan
