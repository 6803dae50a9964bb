#include "core/units.hpp"
#include "fixture.hpp"

namespace millrace::test {

TEST_CASE("every resource is read, and a flag overrides the file") {
  job::Request request = request_with_files(R"(
resources: {device: 1, device_memory: 256 MiB, max_alloc: 268222464, host_memory: 1.5 GB,
            chunk: 2048x1024, buffers: 1, threads: 3, max_launch_ms: 12.5, fast_math: true,
            precision: float64}
)");
  const job::Resources from_file = checked(request).resources;
  CHECK(from_file.device.kind == job::DeviceChoice::Kind::listed);
  CHECK(from_file.device.indices == std::vector{1});
  CHECK(from_file.device_memory_bytes == 256 * mib);
  CHECK(from_file.max_alloc_bytes == 268222464);
  CHECK(from_file.host_memory_bytes == 1'500'000'000);
  CHECK(from_file.launch.chunk == Size{2048, 1024});
  CHECK(from_file.launch.buffers == 1);
  CHECK(from_file.threads == 3);
  CHECK(from_file.max_launch_ms == 12.5);
  CHECK(from_file.fast_math);
  CHECK(from_file.precision == job::Precision::float64);

  request.resources = {{"device", "cpu"}, {"chunk", "auto"}, {"device_memory", "1G"}};
  const job::Resources overridden = checked(request).resources;
  CHECK(overridden.device.kind == job::DeviceChoice::Kind::cpu);
  CHECK_FALSE(overridden.launch.chunk);
  CHECK(overridden.device_memory_bytes == gib);
  CHECK(overridden.threads == 3);
}

TEST_CASE("several devices are a list, or one text with commas") {
  const std::string text = GENERATE("[2, 0]", "'2,0'", "'0, 2'");
  CHECK(checked(request_with_files("resources: {device: " + text + "}")).resources.device.indices ==
        std::vector{0, 2});
}

TEST_CASE("a wrong resource is refused where it was written") {
  check_refusals(
      request_with_files,
      {{"resources: {memory: 1G}", R"(job.yaml:1: resources has no key "memory"; it takes device)"},
       {"resources: {host_memory: 0}", "job.yaml:1: host_memory must be a size above 0"},
       {"resources: {device: -1}", "job.yaml:1: device must be auto, gpu, cpu, all, or an index"},
       {"resources: {device: [1, 1]}", "job.yaml:1: device must be auto"},
       {"resources: {device: []}", "job.yaml:1: device must be auto"},
       {"resources: {device: '0,'}", "job.yaml:1: device must be auto"},
       {"resources: {device: [gpu, 1]}", "job.yaml:1: device must be auto"},
       {"resources: {chunk: 0x512}", "job.yaml:1: chunk must be auto or WxH"},
       {"resources: {chunk: 512}", "job.yaml:1: chunk must be auto or WxH"},
       {"resources: {threads: 0}", "job.yaml:1: threads must be a whole number from 1 to 1024"}});

  job::Request request = request_with_files();
  request.resources = {{"device_memory", "plenty"}};
  CHECK_THAT(refusal(request), StartsWith("--device-memory: device_memory must be a size") &&
                                   EndsWith(R"(not "plenty")"));
}

}  // namespace millrace::test
