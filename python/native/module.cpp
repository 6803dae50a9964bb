// The module millrace._native: the public C++ API, as the Python package needs it. Its types are
// declared in python/millrace/_native.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/chrono.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <string_view>
#include <tuple>
#include <utility>

#include "millrace/millrace.hpp"
#include "python/native/channel.hpp"
#include "python/native/run.hpp"

namespace millrace::python {
namespace {

namespace nb = nanobind;

/// Releases the GIL for its lifetime. Before 3.14, Python ends a daemon thread that asks for the
/// GIL during shutdown by unwinding its stack, which would abort the process here. So the thread
/// sleeps.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) {
        pause();
      }
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

using WithoutGil = nb::call_guard<ReleasedGil>;
using SharedChannel = std::shared_ptr<Channel>;

// Text crosses as bytes, since a file's name need not be UTF-8.

std::string text_of(const nb::bytes& bytes) {
  return {bytes.c_str(), bytes.size()};
}

nb::bytes bytes_of(std::string_view text) {
  return nb::bytes(text.data(), text.size());
}

void raise_in_python(const Error& error) {
  nb::module_::import_("millrace._errors")
      .attr("raise_engine_error")(
          error.kind() == ErrorKind::job || error.kind() == ErrorKind::kernel,
          bytes_of(error.what()));
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    try {
      raise_in_python(error);
    } catch (nb::python_error& raised) {
      raised.restore();
    }
  }
}

/// Describes memory that Python keeps alive for as long as the job runs.
OutputArray array_at(std::uintptr_t address, const ArrayShape& shape,
                     const std::tuple<std::int64_t, std::int64_t, std::int64_t>& strides,
                     std::vector<StackAxis> axes, bool is_swapped) {
  constexpr std::endian other =
      std::endian::native == std::endian::little ? std::endian::big : std::endian::little;
  const auto [y_bytes, x_bytes, band_bytes] = strides;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): NumPy gives an array's address as a number.
  return {reinterpret_cast<void*>(address), shape, ArrayStrides{x_bytes, y_bytes, band_bytes},
          std::move(axes), is_swapped ? other : std::endian::native};
}

void bind_arrays(nb::module_& module) {
  nb::enum_<SampleType>(module, "SampleType")
      .value("uint8", SampleType::uint8)
      .value("int8", SampleType::int8)
      .value("uint16", SampleType::uint16)
      .value("int16", SampleType::int16)
      .value("uint32", SampleType::uint32)
      .value("int32", SampleType::int32)
      .value("float32", SampleType::float32)
      .value("float64", SampleType::float64);
  nb::class_<ArrayShape>(module, "Shape")
      .def(nb::init<std::int64_t, std::int64_t, int, SampleType, std::int64_t>())
      .def_ro("width", &ArrayShape::width)
      .def_ro("height", &ArrayShape::height)
      .def_ro("bands", &ArrayShape::bands)
      .def_ro("type", &ArrayShape::type)
      .def_ro("planes", &ArrayShape::planes);
  nb::class_<StackAxis>(module, "StackAxis").def(nb::init<char, std::int64_t, std::int64_t>());
  nb::class_<OutputArray>(module, "Array").def(nb::new_(&array_at));
}

void bind_channel(nb::module_& module) {
  nb::class_<Request>(module, "Request")
      .def_ro("callback", &Request::callback)
      .def_prop_ro("offset",
                   [](const Request& request) {
                     return std::tuple(request.offset.x, request.offset.y, request.offset.plane);
                   })
      .def_prop_ro("source", [](const Request& request) { return request.source.value().shape; })
      .def_prop_ro("target", [](const Request& request) { return request.target.value().shape; });
  nb::class_<Channel>(module, "Channel")
      .def(nb::init<>())
      .def("take", &Channel::take, WithoutGil())
      .def("read",
           [](Channel& channel, const Request& request,
              const nb::ndarray<nb::c_contig, nb::device::cpu>& pixels) {
             const ReleasedGil released;
             return channel.read(request,
                                 {static_cast<std::byte*>(pixels.data()), pixels.nbytes()});
           })
      .def("answer",
           [](Channel& channel, Request& request,
              const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& pixels) {
             const ReleasedGil released;
             channel.answer(request,
                            {static_cast<const std::byte*>(pixels.data()), pixels.nbytes()});
           })
      .def("answer", [](Channel& channel, Request& request) { channel.answer(request, {}); })
      .def_prop_ro("is_closed", &Channel::is_closed);
}

/// Binds a setter of Job that takes a key and a value.
template <Job& (Job::*Setter)(const std::string&, const std::string&)>
void set_key(Job& job, const std::string& key, const nb::bytes& value) {
  (job.*Setter)(key, text_of(value));
}

void bind_job(nb::module_& module) {
  using Path = std::filesystem::path;
  nb::class_<Job>(module, "Job")
      .def_static("load", &Job::load)
      .def_static("from_yaml",
                  [](const nb::bytes& text, const Path& folder) {
                    return Job::from_yaml(text_of(text), folder);
                  })
      .def("copy", [](const Job& job) { return job; })
      .def("check", &Job::check)
      .def("input",
           [](Job& job, const std::string& name, const Path& path) { job.input(name, path); })
      .def("inputs", [](Job& job, const std::vector<Path>& paths) { job.inputs(paths); })
      .def("output", [](Job& job, const Path& path) { job.output(path); })
      .def("variable", &set_key<&Job::variable>)
      .def("resource", &set_key<&Job::resource>)
      .def("resume", [](Job& job) { job.resume(); })
      .def("shard", [](Job& job, int index, int count) { job.shard(index, count); })
      .def("nested", [](Job& job, int depth) { job.nested(depth); })
      .def("share_statistics", [](Job& job) { job.share_statistics(); })
      .def("input_array",
           [](Job& job, const std::string& name, const OutputArray& array) {
             job.input(name, InputArray{array.data, array.shape, array.strides, array.axes,
                                        array.byte_order});
           })
      .def("output_array", [](Job& job, const OutputArray& array, std::int64_t x, std::int64_t y,
                              std::int64_t plane) { job.output(array, {x, y, plane}); })
      .def("input_reader",
           [](Job& job, const std::string& name, const ArrayShape& shape,
              const std::vector<StackAxis>& axes, std::pair<std::int64_t, std::int64_t> block,
              const SharedChannel& channel, int callback) {
             job.input(name, InputReader{shape, axes, block.first, block.second,
                                         [=](const OutputArray& target, const ArrayOffset& offset) {
                                           channel->ask({callback, offset, std::nullopt, target});
                                         }});
           })
      .def("output_tiles",
           [](Job& job, std::int64_t tile_px, const nb::bytes& wanted, const SharedChannel& channel,
              int callback) {
             job.output(OutputTiles{
                 tile_px, std::vector<bool>(wanted.c_str(), wanted.c_str() + wanted.size()),
                 [=](const InputArray& tile, const ArrayOffset& offset) {
                   channel->ask({callback, offset, tile});
                 }});
           })
      .def("define_stage",
           [](Job& job, const std::string& name, std::int64_t tile_px, std::int64_t halo_px,
              int batch, std::pair<std::optional<int>, std::optional<SampleType>> bands_and_type,
              bool gives_labels, const SharedChannel& channel, int callback) {
             job.define_stage(
                 name, {tile_px, halo_px, batch, bands_and_type.first, bands_and_type.second,
                        gives_labels, [=](const InputArray& tiles, const OutputArray& results) {
                          channel->ask({callback, {}, tiles, results});
                        }});
           });
}

void bind_engine(nb::module_& module) {
  using Cap = std::optional<std::int64_t>;
  nb::class_<Engine>(module, "Engine")
      .def(nb::new_([](Cap device_bytes, Cap host_bytes) {
             return std::make_shared<Engine>(Engine::Options{device_bytes, host_bytes, true});
           }),
           nb::arg().none(), nb::arg().none())
      .def("describe", &Engine::describe, WithoutGil())
      .def(
          "sharding",
          [](Engine& engine, const Job& job) {
            const Engine::Sharding sharding = engine.sharding(job);
            return std::pair(sharding.measuring_rounds, sharding.most_shards);
          },
          WithoutGil())
      .def("free_buffers", &Engine::free_buffers, WithoutGil());

  nb::enum_<Phase>(module, "Phase")
      .value("run", Phase::run)
      .value("measure", Phase::measure)
      .value("merge", Phase::merge);
  nb::class_<Run>(module, "Run")
      // The last argument owns the arrays that the job points into.
      .def(
          "__init__",
          [](Run* run, std::shared_ptr<Engine> engine, const Job& job, Phase phase,
             std::vector<SharedChannel> channels, nb::handle /*owner*/) {
            new (run) Run(std::move(engine), job, phase, std::move(channels));
          },
          nb::keep_alive<1, 6>())
      .def_prop_ro("progress",
                   [](const Run& run) {
                     const Progress progress = run.progress();
                     return std::pair(progress.done_pixels, progress.total_pixels);
                   })
      .def("take_warnings",
           [](Run& run) {
             nb::list warnings;
             for (const std::string& warning : run.take_warnings()) {
               warnings.append(bytes_of(warning));
             }
             return warnings;
           })
      .def(
          "stop", [](Run& run) { run.stop(); }, WithoutGil())
      .def("raise_error",
           [](Run& run) {
             if (const std::optional<Error>& error = run.stop().error) {
               throw Error(*error);
             }
           })
      .def("report", [](Run& run) { return run.stop().json(); });
}

}  // namespace
}  // namespace millrace::python

NB_MODULE(_native, module) {
  using namespace millrace::python;
  // An engine lasts until the process ends, which nanobind would report as a leak.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(translate_error);
  module.def("version", &millrace::version);
  module.def("parse_memory_size", &millrace::parse_memory_size);
  bind_arrays(module);
  bind_channel(module);
  bind_job(module);
  bind_engine(module);
}
