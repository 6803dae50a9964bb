#include "device/device.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <utility>

#include "core/error.hpp"
#include "device/buffers.hpp"
#include "device/compiler.hpp"
#include "device/launch_order.hpp"

namespace millrace::device {
namespace {

constexpr std::size_t max_kept_programs = 64;

}  // namespace

struct Device::State {
  /// A build of one program, which may still be running.
  struct Build {
    std::string text;
    std::stop_source stop;
    std::shared_future<BuiltProgram> result;
    int waiters = 0;

    bool has_ended() const {
      return result.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    }
  };

  State(const Info& info, const cl::Device& device, ExternalCompiler external)
      : context{info, device, cl::Context(device),
                info.platform == "Portable Computing Language" ? std::make_shared<LaunchOrder>()
                                                               : nullptr},
        compiler(std::move(external)) {}

  const Context context;
  const ExternalCompiler compiler;
  std::atomic<int> running_builds = 0;
  std::mutex mutex;
  std::list<Build> builds;  ///< The most recently used first. A running build is never evicted.
  BufferPool pool;

  /// Finds or starts the build of `source`. Runs that need the same program share one build.
  Build& join_build(const codegen::Code::Program& source) {
    const std::scoped_lock lock(mutex);
    const auto found = std::ranges::find_if(builds, [&](const Build& build) {
      return !build.stop.stop_requested() && build.text == source.text;
    });
    if (found != builds.end()) {
      builds.splice(builds.begin(), builds, found);
    } else {
      Build build{source.text};
      build.result = std::async(std::launch::async, [this, source, stop = build.stop.get_token()] {
        return translate_errors(
            [&] { return compile_source(context, source, compiler, running_builds, stop); });
      });
      builds.push_front(std::move(build));
    }
    ++builds.front().waiters;
    return builds.front();
  }

  /// Ends one wait for a build. If the last waiter leaves without a program, the build is
  /// abandoned, so that a later run starts it again.
  void leave_build(Build& build, bool has_program) {
    const std::scoped_lock lock(mutex);
    if (--build.waiters == 0 && !has_program) {
      build.stop.request_stop();
    }
    std::size_t count = 0;
    builds.remove_if([&](const Build& each) {
      return (each.stop.stop_requested() || ++count > max_kept_programs) && each.waiters == 0 &&
             each.has_ended();
    });
  }

  /// Waits for a build, as one of its waiters, and leaves it when destroyed.
  class Waiter {
   public:
    Waiter(State& state, const codegen::Code::Program& source)
        : state_(state), build_(state.join_build(source)) {}
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    ~Waiter() { state_.leave_build(build_, has_program_); }

    const BuiltProgram& wait(const std::stop_token& stop) {
      constexpr std::chrono::milliseconds stop_check_interval{20};
      while (build_.result.wait_for(stop_check_interval) != std::future_status::ready) {
        fail_if_cancelled(stop);
      }
      const BuiltProgram& built = build_.result.get();
      has_program_ = true;
      return built;
    }

   private:
    State& state_;
    Build& build_;
    bool has_program_ = false;
  };
};

std::string build_binary(const Info& info, const codegen::Code::Program& source) {
  const Device device(info);
  std::atomic<int> running_builds = 0;
  return translate_errors(
      [&] { return serialise(compile_source(device.context(), source, {}, running_builds, {})); });
}

Device::Device(const Info& info, const ExternalCompiler& compiler)
    : state_(translate_errors(
          [&] { return std::make_unique<State>(info, all_devices().at(info.index), compiler); })) {}

Device::~Device() = default;

std::vector<CompiledKernel> Device::compile(const codegen::Code& code,
                                            const std::stop_token& stop) {
  return compile_all({code}, stop).front();
}

std::vector<std::vector<CompiledKernel>> Device::compile_all(
    const std::vector<codegen::Code>& codes, const std::stop_token& stop) {
  if (std::ranges::any_of(codes, &codegen::Code::uses_float64) && !context().info.has_float64) {
    fail(ErrorKind::device,
         "{} has no float64 arithmetic, which this job's files need; choose another device, as "
         "with --device cpu",
         context().info.name);
  }
  std::map<const codegen::Code::Program*, State::Waiter> waiters;
  const auto start = [&](const codegen::Code::Program& source) -> State::Waiter& {
    return waiters.try_emplace(&source, *state_, source).first->second;
  };
  if (builds_side_by_side()) {
    for (const codegen::Code& code : codes) {
      std::ranges::for_each(code.programs, start);
    }
  }

  std::vector<std::vector<CompiledKernel>> all;
  translate_errors([&] {
    for (const codegen::Code& code : codes) {
      std::vector<CompiledKernel>& kernels = all.emplace_back();
      for (const codegen::Code::Entry& entry : code.kernels) {
        const BuiltProgram& built = start(code.programs[entry.program]).wait(stop);
        trace::Kernel properties{
            .name = entry.name, .stages = entry.stages, .constant_bytes = entry.constant_bytes};
        read_build_log(built.log, properties);
        kernels.push_back({built.program, properties});
      }
    }
  });
  return all;
}

bool Device::builds_side_by_side() const {
  // PoCL would gain nothing, and Oclgrind, which counts as a CPU, crashes on two builds at once.
  return context().info.type == "gpu";
}

bool Device::is_responsive() const {
  try {
    const cl::Buffer buffer(context().handle, CL_MEM_READ_WRITE, sizeof(cl_int));
    const cl::CommandQueue queue = context().new_queue();
    queue.enqueueFillBuffer(buffer, cl_int{0}, 0, sizeof(cl_int));
    queue.finish();
    return true;
  } catch (const cl::Error&) {
    return false;
  }
}

std::int64_t Device::pooled_bytes() const {
  return state_->pool.idle_bytes();
}

void Device::clear_pool() {
  state_->pool.clear();
}

BufferPool& Device::buffer_pool() {
  return state_->pool;
}

const Context& Device::context() const {
  return state_->context;
}

}  // namespace millrace::device
