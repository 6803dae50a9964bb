#include <cmath>
#include <filesystem>
#include <fstream>

#include "fixture.hpp"
#include "tests/support/scratch_folder.hpp"

namespace millrace::test {
namespace {

namespace fs = std::filesystem;

job::Request request_in(const fs::path& folder, const std::string& text) {
  job::Request request = request_for(text);
  request.folder = folder;
  return request;
}

}  // namespace

TEST_CASE("every key of an input and an output is read") {
  const job::Job job = checked(request_for(R"(
input: {path: a.tif, nodata: none}
output: {path: b.tif, type: int16, clip: true, compression: zstd, compression_level: 3,
         quality: 80, tile: 0, nodata: .nan, metadata: none, sync: false, layout: plain,
         encoder: host}
)"));
  CHECK(job.inputs[0].name == "input");
  CHECK(job.inputs[0].nodata.given);
  CHECK_FALSE(job.inputs[0].nodata.value);
  const job::Output& output = job.outputs.at(0);
  CHECK(output.type == SampleType::int16);
  CHECK(output.clip);
  CHECK(std::isnan(output.nodata.value.value()));
  CHECK(output.metadata == KeptMetadata::none());
  CHECK(output.format.compression == Compression::zstd);
  CHECK(output.format.compression_level == 3);
  CHECK(output.format.quality == 80);
  CHECK(output.format.tile_px == 0);
  CHECK_FALSE(output.format.sync);
}

TEST_CASE("a job without stages converts its first input") {
  CHECK(checked(request_for("inputs: {a: a.tif, b: b.tif}\noutput: c.tif")).outputs[0].from == 0);
}

TEST_CASE("the command line replaces paths, keeps the other keys and has no variables") {
  job::Request request = request_in("/jobs", R"(
inputs: {red: {path: r.tif, nodata: -1}, green: g.tif, nir: }
output: {compression: lzw, tile: 256}
)");
  request.inputs = {{"nir", "n.tif"}, {"", "$red.tif"}};
  request.output = "$out.tif";
  request.output_options = {{"tile", "128"}};
  const job::Job job = checked(request);
  CHECK(job.inputs[0].path == "$red.tif");
  CHECK(job.inputs[0].nodata.value == -1);
  CHECK(job.inputs[0].place == "-i");
  CHECK(job.inputs[1].path == "/jobs/g.tif");
  CHECK(job.inputs[2].path == "n.tif");
  CHECK(job.outputs[0].path == "$out.tif");
  CHECK(job.outputs[0].format.compression == Compression::lzw);
  CHECK(job.outputs[0].format.tile_px == 128);
}

TEST_CASE("-i names new inputs only in a job that declares none") {
  job::Request request = request_with_files();
  request.inputs = {{"red", "r.tif"}, {"nir", "n.tif"}};
  CHECK(checked(request).inputs.at(1).name == "nir");

  request.text = "inputs: {red: , green: }";
  CHECK(refusal(request) == R"(-i: the job has no input "nir"; it has red, green)");

  request.inputs = {{"red", "r.tif"}, {"green", "a.tif"}, {"green", "b.tif"}};
  CHECK_THAT(refusal(request), StartsWith("-i: only the first input may be a list"));
}

TEST_CASE("-o and -O need a job with one output") {
  CHECK_THAT(refusal(request_with_files("outputs: [a.tif, b.tif]")),
             StartsWith("-o: this needs a job with one output, but the job has 2"));
}

TEST_CASE("placeholders stand for pieces of the first input's path") {
  const job::Job job = checked(request_in("/jobs/{name}", R"(
inputs: {slide: /scans/a.b.OME.tif, mask: "{dir}/{stem}_mask.png"}
outputs: ["{dir}/clean/{stem}.tif", {path: copies/, layout: plain}, "{1} {name}.png"]
)"));
  CHECK(job.inputs[1].path == "/scans/a.b_mask.png");
  CHECK(job.outputs[0].path == "/scans/clean/a.b.tif");
  CHECK(job.outputs[1].path == "/jobs/{name}/copies/a.b.OME.tif");
  CHECK(job.outputs[2].path == "/jobs/{name}/{1} a.b.OME.tif.png");

  CHECK(checked(request_for("input: a.tif\noutput: '{dir}/b.tif'")).outputs[0].path ==
        fs::current_path() / "b.tif");
}

TEST_CASE("a path that exists is never a pattern and has no placeholders") {
  const ScratchFolder folder;
  fs::create_directory(folder / "{raw} [1]");
  std::ofstream(folder / "{raw} [1]/{name}*.tif") << "pixels";
  const job::Job job = checked(request_in(folder.path(), R"(
inputs: {a: "{raw} [1]/{name}*.tif", missing: "{raw} [1]/b.tif"}
output: "{raw} [1]/{stem}.png"
)"));
  CHECK(job.inputs[0].path == folder / "{raw} [1]/{name}*.tif");
  CHECK(job.inputs[1].path == folder / "{raw} [1]/b.tif");
  CHECK(job.outputs[0].path == folder / "{raw} [1]/{name}*.png");
}

TEST_CASE("an output never replaces an input or another output") {
  const ScratchFolder folder;
  std::ofstream(folder / "a.tif") << "pixels";
  fs::create_symlink("a.tif", folder / "soft.tif");
  fs::create_hard_link(folder / "a.tif", folder / "hard.tif");
  fs::create_directory_symlink(".", folder / "here");
  for (const std::string output :
       {"a.tif", "./", "soft.tif", "hard.tif", "here/a.tif", "new/../soft.tif"}) {
    INFO(output);
    CHECK_THAT(
        refusal(request_in(folder.path(), "input: a.tif\noutput: " + output)),
        StartsWith("job.yaml:2: the output") && ContainsSubstring("is the same file as the input"));
  }
  CHECK_THAT(refusal(request_in(folder.path(), "input: a.tif\noutputs: [b.tif, here/./b.tif]")),
             ContainsSubstring("is the same file as the output"));
}

TEST_CASE("wrong inputs and outputs are refused") {
  check_refusals(
      request_for,
      {{"", "job.yaml: there is no input"},
       {"stages: [invert]", "job.yaml:1: invert needs an image, but the job has no input"},
       {"input: a.tif", "job.yaml: the output has no path"},
       {"inputs: {red: }",
        R"(job.yaml:1: the input "red" has no path; give it one, or use -i red)"},
       {"input: a\ninputs: {b: b}", R"(job.yaml:2: the job has both "input" and "inputs")"},
       {"inputs: [a.tif]", "job.yaml:1: inputs must be a map of names and paths"},
       {"inputs: {near ir: a.tif}", "job.yaml:1: an input's name must be a name of letters"},
       {"input: {path: a, nodata: few}", "job.yaml:1: nodata must be a number, nan or none"},
       {R"(input: "a\0.tif")", "job.yaml:1: path must be the name of a file"},
       {"input: a\noutput: [b, c]", R"(job.yaml:2: "output" is one file)"},
       {"input: a\noutput: .", R"(job.yaml:2: "." is a folder)"},
       {"input: a\noutput: a{stme}", R"(job.yaml:2: "a{stme}" holds {stme}, but a path may hold)"},
       {"stages: [ramp]\noutput: out/", R"(job.yaml:2: "out/" needs the name of an earlier input)"},
       {"input: a\noutput: {path: b, type: byte}", "job.yaml:2: type must be one of uint8, int8"},
       {"input: a\noutput: {path: b, quality: 0}", "job.yaml:2: quality must be a whole number"},
       {"input: a\noutput: {pth: b}", R"(job.yaml:2: an output has no key "pth"; it takes path)"}});
}

}  // namespace millrace::test
