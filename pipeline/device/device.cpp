#include "device/device.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "core/error.hpp"
#include "device/context.hpp"

namespace millrace::device {
namespace {

constexpr std::size_t most_kept_programs = 64;

cl::Program build_program(const Context& context, const std::string& source) {
  std::string options = "-cl-std=CL1.2 -w";
  if ((context.device.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() &
       CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  cl::Program program(context.context, source);
  try {
    program.build({context.device}, options.c_str());
  } catch (const cl::BuildError& error) {
    if (error.err() != CL_BUILD_PROGRAM_FAILURE) {
      throw;
    }
    fail(ErrorKind::device, "{} could not compile the kernels:\n{}", context.info.name,
         program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(context.device));
  }
  return program;
}

}  // namespace

struct Device::State {
  using Kept = std::pair<std::string, cl::Program>;

  State(const Info& info, const cl::Device& device) : context{info, device, cl::Context(device)} {}

  const Context context;
  std::mutex mutex;
  std::list<Kept> programs;  ///< By source, the most recently used first.

  cl::Program program_for(const std::string& source) {
    const std::scoped_lock lock(mutex);
    const auto kept = std::ranges::find(programs, source, &Kept::first);
    if (kept != programs.end()) {
      programs.splice(programs.begin(), programs, kept);
    } else {
      programs.emplace_front(source, build_program(context, source));
      programs.resize(std::min(programs.size(), most_kept_programs));
    }
    return programs.front().second;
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
      programs->kernels.emplace_back(state_->program_for(code.programs[entry.program]), entry.name);
    }
  });
  return programs;
}

const Context& Device::context() const {
  return state_->context;
}

}  // namespace millrace::device
