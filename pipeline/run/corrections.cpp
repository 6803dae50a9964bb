#include "run/corrections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "io/sink.hpp"
#include "plan/parts.hpp"
#include "run/preparation.hpp"

namespace millrace::run {
namespace {

Revision revision_of_output(const job::Output& output, const ImageInfo& info,
                            const Planes& planes) {
  const OutputFormat format = format_of(output, planes);
  const int levels = io::sink_parts(output.path, info, format).back().level + 1;
  return std::max(io::sink_revision(output.path, info, format),
                  plan::revision_of_levels(info, format, levels));
}

}  // namespace

std::string corrections_of(const job::Job& job, InputFiles& inputs) {
  Revision revision = inputs.revision();
  std::string choices;
  for (std::int64_t plane = 0;
       plane < inputs.planes().count && (plane == 0 || revision != Revision::latest); ++plane) {
    const plan::Description description = describe_plane(job, inputs.open(plane));
    revision = std::max(revision, description.revision);
    choices += description.choices;
    for (std::size_t index = 0; index < job.outputs.size(); ++index) {
      revision = std::max(
          revision,
          revision_of_output(job.outputs[index], description.outputs[index], inputs.planes()));
    }
  }
  return revision == Revision::first
             ? ""
             : fmt::format(" revision {}{}", static_cast<int>(revision), choices);
}

}  // namespace millrace::run
