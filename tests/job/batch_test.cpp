#include <filesystem>
#include <fstream>

#include "fixture.hpp"
#include "tests/support/scratch_folder.hpp"

namespace millrace::test {
namespace {

using Names = std::vector<std::string>;

/// A temporary folder of empty files, in which jobs are checked.
struct Tree {
  explicit Tree(const Names& names) {
    for (const std::string& name : names) {
      std::filesystem::create_directories((folder / name).parent_path());
      std::ofstream(folder / name).flush();
    }
  }

  job::Request request(const std::string& text) const {
    return {.text = text, .label = "job.yaml", .folder = folder.path()};
  }

  std::string relative(const std::filesystem::path& path) const {
    return path.lexically_normal().lexically_relative(folder.path());
  }

  job::Batch batch_of(const std::string& text, job::FileQueries queries = {}) const {
    queries.image_extensions = {".tif", ".jpg"};
    return job::check_batch(request(text), small_registry(), queries);
  }

  /// Checks a job, and describes each of its items as "INPUT... > OUTPUT".
  Names items(const std::string& text, const job::FileQueries& queries = {}) const {
    const job::Batch batch = batch_of(text, queries);
    Names lines;
    for (std::size_t index = 0; index < batch.size(); ++index) {
      const job::Job job = batch.job(index);
      std::string& line = lines.emplace_back();
      for (const job::Input& input : job.inputs) {
        line += relative(input.path) + " ";
      }
      line += "> " + relative(job.outputs.front().path);
    }
    return lines;
  }

  void check_refused(const std::string& text, const std::string& words) const {
    CHECK_THAT(job_error_of([&] { batch_of(text); }), ContainsSubstring(words));
  }

  ScratchFolder folder;
};

job::FileQueries all_recorded() {
  return {.is_output = [](const auto&) { return true; }};
}

}  // namespace

TEST_CASE("a glob is sorted, and skips hidden files and folders") {
  const Tree tree({"b.tif", "a.tif", "é.tif", ".c.tif", "d.tif/e.png", "ab.tif"});
  CHECK(tree.items("input: '?.tif'\noutput: o/") ==
        Names{"a.tif > o/a.tif", "b.tif > o/b.tif", "é.tif > o/é.tif"});
  CHECK(tree.items("input: ['[b-z].tif', a.tif]\noutput: o/") ==
        Names{"b.tif > o/b.tif", "a.tif > o/a.tif"});
  tree.check_refused("input: '*.png'\noutput: o/", "no file matches");
}

TEST_CASE("** goes to any depth but through no link, and {rel} is the folder below its prefix") {
  const Tree tree({"in [1]/a.tif", "in [1]/x/y/a.tif", "in [1]/.git/a.tif"});
  std::filesystem::create_directory_symlink("..", tree.folder / "in [1]/x/loop");
  const Names expected{"in [1]/a.tif > a.png", "in [1]/x/y/a.tif > x/y/a.png"};
  CHECK(tree.items("input: 'in [1]/**/*.tif'\noutput: '{rel}/{stem}.png'") == expected);
  CHECK(tree.items("input: 'in [1]/**/**'\noutput: '{rel}/{stem}.png'") == expected);
  tree.check_refused("input: 'in [1]/**/*.tif'\noutput: o/", "have the same output");
}

TEST_CASE("a folder gives its images") {
  const Tree tree({"in/a.JPG", "in/._a.JPG", "in/a.JPG.xmp", "in/b.tif", "in/b.tfw", "in/x/c.tif",
                   "none/a.txt"});
  CHECK(tree.items("input: in\noutput: o/") == Names{"in/a.JPG > o/a.JPG", "in/b.tif > o/b.tif"});
  CHECK(tree.items("input: 'in/*/'\noutput: o/{rel}/") == Names{"in/x/c.tif > o/x/c.tif"});
  tree.check_refused("input: none/\noutput: o/", "there is no image in the folder");
}

TEST_CASE("a list file gives its lines") {
  const Tree tree({"a.tif", "@b.tif", "empty"});
  std::ofstream(tree.folder / "list") << "\xef\xbb\xbfz z.tif\r\n\n  \na*.tif \n@b.tif\n[a].tif";
  CHECK(tree.items("input: '@list'\noutput: o/") == Names{"z z.tif > o/z z.tif", "a.tif > o/a.tif",
                                                          "@b.tif > o/@b.tif",
                                                          "[a].tif > o/[a].tif"});
  CHECK(tree.items("input: '@b.tif'\noutput: o/").size() == 1);
  tree.check_refused("input: '@empty'\noutput: o/", "names no file");
  tree.check_refused("input: '@absent'\noutput: o/", "cannot read the list");
  tree.check_refused("input: '@/dev/zero'\noutput: o/", "too long for a path");
}

TEST_CASE("a later input matches exactly one file, and what is filled in is no pattern") {
  const Tree tree(
      {"s/[1]/x_B04.tif", "s/[1]/x_B08.tif", "s/1/*_B04.tif", "s/1/y_B08.tif", "s/1/B08_ndvi.tif"});
  const std::string job = "output: '{dir}/B08_ndvi.tif'\ninputs: {red: s/*/*B04.tif, nir: ";
  CHECK(tree.items(job + "'{dir}/*B08*'}", all_recorded()) ==
        Names{"s/1/*_B04.tif s/1/y_B08.tif > s/1/B08_ndvi.tif",
              "s/[1]/x_B04.tif s/[1]/x_B08.tif > s/[1]/B08_ndvi.tif"});
  CHECK(tree.items(job + "'*/{rel}/{stem}*'}").back() ==
        "s/[1]/x_B04.tif s/[1]/x_B04.tif > s/[1]/B08_ndvi.tif");
  tree.check_refused(job + "'{dir}/*.tif'}", "must match exactly one file");
  tree.check_refused(job + "'{dir}/*.png'}", "it matches none");
}

TEST_CASE("globs and folders leave out the job's own outputs, and lists refuse them") {
  const Tree tree({"a.tif", "a_out.tif", "o/a.tif"});
  tree.check_refused("input: .\noutput: '{stem}_out.tif'", "as the input");
  CHECK(tree.items("input: .\noutput: '{stem}_out.tif'", all_recorded()) ==
        Names{"a.tif > a_out.tif"});
  tree.check_refused("input: [a.tif, a_out.tif]\noutput: '{stem}_out.tif'", "as the input");
}

TEST_CASE("a match that its own item would replace is left out only if a run has written it") {
  const Tree tree({"a.tif", "o/a.tif"});
  const std::string job = "input: '**/a.tif'\noutput: o/";
  CHECK(tree.items(job, all_recorded()) == Names{"a.tif > o/a.tif"});
  tree.check_refused(job, "is the same file as the input");
}

TEST_CASE("what only a left-out file would write stays an input") {
  const Tree tree({"a.tif", "a_c.tif", "a_c_c.tif", "a_c_c_c.tif"});
  CHECK(tree.items("input: '*.tif'\noutput: '{stem}_c.tif'", all_recorded()) ==
        Names{"a.tif > a_c.tif", "a_c_c.tif > a_c_c_c.tif"});
}

TEST_CASE("an item's outputs do not depend on what the batch has written") {
  const Tree tree({"{stem}.tif", "é.tif", "o/x"});
  const job::Batch batch =
      job::check_batch(tree.request("input: '*.tif'\noutput: 'o/{stem}.tif'"), small_registry());
  std::ofstream(batch.job(0).outputs[0].path).flush();
  CHECK(batch.job(1).outputs[0].path.filename() == "é.tif");
}

TEST_CASE("an output is no other item's input or output, by any link") {
  const Tree tree({"a.tif", "b.tif", "soft/x", "hard/x", "broken/x"});
  std::filesystem::create_symlink("../b.tif", tree.folder / "soft/a.tif");
  std::filesystem::create_hard_link(tree.folder / "b.tif", tree.folder / "hard/a.tif");
  std::filesystem::create_symlink("b.tif", tree.folder / "broken/a.tif");
  tree.check_refused("input: '*.tif'\noutput: soft/", "is the same file as the input");
  tree.check_refused("input: '*.tif'\noutput: hard/", "is the same file as the input");
  tree.check_refused("input: '*.tif'\noutput: broken/", "have the same output");
}

TEST_CASE("{page} is left for the run, and each plane's file is checked") {
  const Tree tree({"{page}.tif"});
  const job::FileQueries three_planes{.output_planes = [](const job::Job& job) {
    return std::vector(job.outputs.size(), Planes{3});
  }};
  const job::Batch batch = tree.batch_of("input: .\noutput: '{stem}-{page}.png'", three_planes);
  CHECK(batch.job(0).outputs[0].path_of({7}).filename() == "{page}-7.png");
  CHECK(batch.files_written(0).size() == 3);
  const job::Request colliding = tree.request("input: p2.tif\noutput: p{page}.tif");
  CHECK_THAT(job_error_of([&] { job::check_batch(colliding, small_registry(), three_planes); }),
             ContainsSubstring("is the same file as the input"));
}

TEST_CASE("each item's name decides whether it is an OME-TIFF") {
  const Tree tree({"a.OME.tif", "b.tif"});
  const job::Batch batch = tree.batch_of("input: .\noutput: o/");
  CHECK(batch.job(0).outputs[0].format.layout == Layout::ome);
  CHECK(batch.job(1).outputs[0].format.layout == Layout::plain);
}

}  // namespace millrace::test
