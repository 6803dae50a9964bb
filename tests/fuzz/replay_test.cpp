#include <filesystem>

#include "core/error.hpp"
#include "storage/file.hpp"
#include "tests/fuzz/targets/targets.hpp"
#include "tests/support/catch.hpp"

namespace millrace::fuzz {

using namespace std::string_view_literals;

TEST_CASE("a refusal is no finding, and a broken expectation is one") {
  CHECK_FALSE(accepts([](std::string_view) { fail(ErrorKind::file, "damaged"); }, ""));
  CHECK_THROWS_AS(accepts([](std::string_view) { ensure(false, "all is well"); }, ""), Error);
}

TEST_CASE("the targets take what is right, and refuse what is wrong") {
  CHECK(accepts(try_expr, "rgb[0] + grey\nrgba[3]"));
  CHECK_FALSE(accepts(try_expr, "rgb + small"));
  CHECK(accepts(try_job, "input: in/**/*.tif\nstages: [gamma: $g]\0vg=2\0oout/"sv));
  CHECK_FALSE(accepts(try_job, "input: a.tif\noutput: link.tif"));
  CHECK(accepts(try_tiff, "ImageJ=1.5\nimages=6\nslices=6\n"));
  CHECK_FALSE(accepts(try_tiff, "II*\0"sv));
  CHECK(accepts(try_metadata, R"(<GDALMetadata><Item name="A">B</Item></GDALMetadata>)"));
  CHECK_FALSE(accepts(try_metadata, "II*\0"sv));
}

TEST_CASE("what the fuzzers have found stays fixed") {
  int replayed = 0;
  // Each finding is the file findings/TARGET/{accepted,refused}/NAME.
  for (const auto& entry : std::filesystem::recursive_directory_iterator(FINDINGS)) {
    if (entry.is_regular_file()) {
      CAPTURE(entry.path());
      const std::filesystem::path verdict = entry.path().parent_path();
      const Target target = target_named(verdict.parent_path().filename().string());
      const storage::File file = storage::File::open_for_reading(entry.path());
      CHECK(accepts(target, file.peek(0, file.size_bytes())) == (verdict.filename() == "accepted"));
      ++replayed;
    }
  }
  CHECK(replayed > 0);
}

TEST_CASE("the job target keeps to its folder") {
  CHECK(accepts(try_job, "{input: missing.tif, output: out/}"));
  CHECK_FALSE(accepts(try_job, R"({input: "\x2fmissing.tif", output: out/})"));
  CHECK_FALSE(accepts(try_job, "{vars: {a: .}, input: $a$a/missing.tif, output: out/}"));
}

}  // namespace millrace::fuzz
