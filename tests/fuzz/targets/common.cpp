#include "tests/fuzz/targets/common.hpp"

#include <sys/mman.h>

#include <ranges>

#include "plan/codegen/code.hpp"
#include "plan/describe.hpp"
#include "stages/builtin.hpp"

namespace millrace::fuzz {

job::Batch checked(const job::Request& request) {
  static const graph::Registry registry = stages::builtin_stages();
  return job::check_batch(
      request, registry,
      {.input_planes = [](const job::Input&) { return Planes{3}; },
       .output_planes =
           [](const job::Job& job) { return std::vector(job.outputs.size(), Planes{3}); },
       .image_extensions = formats::builtin_drivers().input_extensions()});
}

void generate_source(const job::Job& job, const std::vector<ImageInfo>& inputs) {
  const plan::Description description = plan::describe(job, inputs);
  const plan::Limits limits{.device_bytes = 512 * mib,
                            .max_alloc_bytes = 512 * mib,
                            .style = {.real_bits = description.wants_float64 ? 64 : 32}};
  for (const plan::Pass& pass : plan::passes_by_size(description.graph, description.writes)) {
    const plan::Program program = plan::fuse(pass, limits.style);
    std::vector<plan::Launching> launchings;
    launchings.reserve(program.kernels.size());
    for (const plan::Kernel& kernel : program.kernels) {
      launchings.push_back(plan::launching_of(pass.graph, kernel, 1, limits));
    }
    codegen::generate(pass, program, launchings, limits.style);
  }
}

storage::File file_in_memory(std::string_view bytes) {
  storage::File file(memfd_create("fuzzed", MFD_CLOEXEC), "fuzzed.tif");
  ensure(file.descriptor() >= 0, "no descriptor has leaked");
  file.write(0, std::as_bytes(std::span(bytes)));
  return file;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, separator)) {
    parts.emplace_back(part.begin(), part.end());
  }
  return parts;
}

}  // namespace millrace::fuzz
