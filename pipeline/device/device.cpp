#include "device/device.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "device/build_log.hpp"
#include "device/compiler.hpp"
#include "device/context.hpp"

namespace millrace::device {
namespace {

constexpr std::size_t most_kept_programs = 64;

}  // namespace

struct Device::State {
  using Kept = std::pair<std::string, Compiled>;

  State(const Info& info, const cl::Device& device) : context{info, device, cl::Context(device)} {}

  const Context context;
  std::mutex mutex;
  std::list<Kept> programs;  ///< By source, the most recently used first.
  std::mutex compiling;      ///< A run whose programs are kept does not wait for it.

  std::optional<Compiled> find_kept(const std::string& text) {
    const std::scoped_lock lock(mutex);
    const auto kept = std::ranges::find(programs, text, &Kept::first);
    if (kept == programs.end()) {
      return std::nullopt;
    }
    programs.splice(programs.begin(), programs, kept);
    return kept->second;
  }

  Compiled program_for(const codegen::Code::Program& source) {
    if (const std::optional<Compiled> kept = find_kept(source.text)) {
      return *kept;
    }
    const std::scoped_lock turn(compiling);
    if (const std::optional<Compiled> kept = find_kept(source.text)) {
      return *kept;
    }
    Compiled compiled = compile_source(context, source);
    const std::scoped_lock lock(mutex);
    programs.emplace_front(source.text, compiled);
    programs.resize(std::min(programs.size(), most_kept_programs));
    return compiled;
  }
};

Device::Device(const Info& info)
    : state_(
          in_words([&] { return std::make_unique<State>(info, all_devices().at(info.index)); })) {}

Device::~Device() = default;

std::shared_ptr<const Programs> Device::compile(const codegen::Code& code) {
  if (code.uses_float64 && !context().info.has_float64) {
    fail(ErrorKind::device,
         "{} has no float64 arithmetic, which this job's files need; choose another device, as "
         "with --device cpu",
         context().info.name);
  }
  auto programs = std::make_shared<Programs>();
  in_words([&] {
    for (const codegen::Code::Entry& entry : code.kernels) {
      const Compiled compiled = state_->program_for(code.programs[entry.program]);
      trace::Kernel facts{
          .name = entry.name, .stages = entry.stages, .constant_bytes = entry.constant_bytes};
      read_build_log(compiled.log, facts);
      programs->kernels.push_back({compiled.program, facts});
    }
  });
  return programs;
}

bool Device::is_sound() const {
  try {
    const cl::Buffer buffer(context().context, CL_MEM_READ_WRITE, sizeof(cl_int));
    const cl::CommandQueue queue = context().new_queue();
    queue.enqueueFillBuffer(buffer, cl_int{0}, 0, sizeof(cl_int));
    queue.finish();
    return true;
  } catch (const cl::Error&) {
    return false;
  }
}

const Context& Device::context() const {
  return state_->context;
}

}  // namespace millrace::device
