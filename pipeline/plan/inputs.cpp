#include "plan/inputs.hpp"

#include "core/error.hpp"

namespace millrace::plan {

stage::Image add_input(Graph& graph, const job::Input& input, ImageInfo info) {
  if (input.nodata.given) {
    info.nodata = input.nodata.value;
    info.metadata.forget_statistics();
    info.masked = info.masked && input.nodata.value;
  }
  if (info.nodata && !can_hold(info.type, *info.nodata)) {
    if (input.nodata.given) {
      fail(ErrorKind::job, "{}: nodata is {}, but no {} sample of {} can have that value",
           input.place, *info.nodata, traits(info.type).name, input.path.string());
    }
    info.nodata.reset();
  }
  const NodeId node = graph.size();
  graph.push_back(
      {input.name, info.size, info.bands, {}, stage::Read{node, info.type, info.nodata}});
  const bool is_float = traits(info.type).is_float;
  return {.node = node,
          .info = info,
          .may_be_missing = is_float || info.nodata.has_value(),
          .whole_numbers = !is_float};
}

}  // namespace millrace::plan
