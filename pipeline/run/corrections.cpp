#include "run/corrections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "formats/driver.hpp"
#include "plan/parts.hpp"
#include "run/preparation.hpp"
#include "storage/output_record.hpp"

namespace millrace::run {
namespace {

Revision revision_of_output(const job::Output& output, const ImageInfo& info, const Planes& planes,
                            std::optional<int> shards) {
  const OutputFormat format = format_of(output, planes);
  const formats::Driver& driver = formats::builtin_drivers().writer_for(output.path);
  int last_level = driver.layers(output.path, info, format).back().level;
  if (shards) {
    last_level =
        plan::level_in_parts(driver.layout(output.path, info, format).grid, last_level, *shards);
  }
  return std::max(driver.revision(info, format),
                  plan::revision_of_levels(info, format, last_level));
}

}  // namespace

std::string corrections_of(const job::Job& job, InputFiles& inputs, std::optional<int> shards) {
  Revision revision = inputs.revision();
  std::string choices;
  for (std::int64_t plane = 0;
       plane < inputs.planes().count && (plane == 0 || revision != Revision::latest); ++plane) {
    const plan::Description description = describe_plane(job, inputs.open(plane));
    revision = std::max(revision, description.revision);
    choices += description.choices;
    for (std::size_t index = 0; index < job.outputs.size(); ++index) {
      revision =
          std::max(revision, revision_of_output(job.outputs[index], description.outputs[index],
                                                inputs.planes(), shards));
    }
  }
  if (revision == Revision::first) {
    return "";
  }
  // A record has little room, and a long chain may make many choices.
  return fmt::format(" revision {}{}", static_cast<int>(revision),
                     choices.empty() ? "" : ' ' + storage::portable_digest(choices).substr(0, 16));
}

}  // namespace millrace::run
