#include <fmt/format.h>

#include <fstream>

#include "fixture.hpp"
#include "tests/support/scratch_folder.hpp"

namespace millrace::test {

TEST_CASE("a job reads the same however an editor saved it") {
  const std::string plain = "stages:\n  - blur: 1.5\n";
  std::string utf16 = "\xff\xfe";
  for (const char letter : plain) {
    utf16 += {letter, '\0'};
  }
  for (const std::string& text : std::vector<std::string>{
           plain, "\xef\xbb\xbf" + plain, "stages:\r\n  - blur: 1.5\r\n", utf16,
           "# old\rstages:\r  - blur: 1.5\r", "%YAML 1.2\n---\n" + plain + "...\n", plain + "---\n",
           plain + "\n\t\n# end", "{\n\t\"stages\": [{\n\t\t\"blur\":1.5\n\t}]\n}",
           "stages: [blur: !!float 1.5]"}) {
    INFO(text);
    const job::Job job = checked(request_with_files(text));
    REQUIRE(job.stages.size() == 1);
    CHECK(job.stages[0].arguments.number("sigma") == 1.5);
  }
}

TEST_CASE("a map's own keys beat merged ones, and an earlier merge beats a later") {
  const job::Job job = checked(request_with_files(R"(
stages:
  - blur: &soft {sigma: 2, amount: 3}
  - blur: &wide {sigma: 9, edge: mirror}
  - blur: {amount: 4, <<: [*soft, *wide]}
  - blur: *wide
)"));
  CHECK(job.stages[2].arguments.number("sigma") == 2);
  CHECK(job.stages[2].arguments.number("amount") == 4);
  CHECK(job.stages[2].arguments.text("edge") == "mirror");
  CHECK(job.stages[3].arguments.number("sigma") == 9);
}

TEST_CASE("YAML that would lose or hide something is refused at its line") {
  check_refusals(
      request_with_files,
      {{"stages: []\r\n\r\nstages: []", R"(job.yaml:3: the key "stages" is repeated)"},
       {"stages: []\n---\nstages: []", "job.yaml:2: text follows the end of the job"},
       {"{stages: []}\ntrailing", "job.yaml:2: "},
       {",", "job.yaml:1: text follows the end of the job"},
       {"stages: &loop [*loop]", "job.yaml:1: this alias is inside the value that it names"},
       {"stages: *absent", "job.yaml:1: this is not valid YAML: the referenced anchor"},
       {"output: {<<: 5}", "job.yaml:1: << must be followed by a map"},
       {"stages: !include more.yaml", R"(job.yaml:1: the YAML tag "!include" means nothing)"},
       {"output: \"out.tif\n", "job.yaml:1: this is not valid YAML: a quote is never closed"},
       {"- blur: 1", "job.yaml:1: a job must be a map with keys such as"},
       {"stagse: []", R"(job.yaml:1: a job has no key "stagse"; it takes version, vars, input)"},
       {"version: 2\nnew_key: 1", "job.yaml:1: version 2 of the job format needs a newer"}});
}

TEST_CASE("the traps of YAML's syntax come with their remedy") {
  for (const auto& [text, remedy] : std::vector<std::pair<std::string, std::string>>{
           {"stages:\n- expr: [min(v, 9), v]", R"(ends "min(v" at the comma after it)"},
           {"stages:\n- expr: {formula: clamp(v, 0, 9)}", "put the whole formula in quotes"},
           {"stages: [expr: max(v, 9)]", "put the whole formula in quotes"},
           {"stages:\n- expr: [v[0], v[1]]", "in quotes"},
           {"stages:\n- blur: {sigma: ${s}}", "in quotes"},
           {"output: {dir}/a.tif", "in quotes"},
           {"output:\n  path: {stem}.tif", "in quotes"},
           {"stages:\n\t- invert", "spaces"},
           {"version:\u00a01\nstages: []", "the text holds a no-break space"},
           {"resources: {host_memory: 1\u00a0GB}", R"(not "1\u00a0GB")"},
           {R"(output: "C:\pictures\a.tif")", "use single quotes"}}) {
    INFO(text);
    CHECK_THAT(refusal(request_with_files(text)), ContainsSubstring(remedy));
  }
}

TEST_CASE("nesting ends at 32 levels, through aliases too") {
  const auto nested = [](std::size_t levels, const std::string& core) {
    return std::string(levels, '[') + core + std::string(levels, ']');
  };
  CHECK(checked(request_with_files("vars:\n  a: " + nested(30, "1"))).stages.empty());
  const std::string message = "lists and maps are nested past the limit of 32 levels";
  check_refusals(request_with_files,
                 {{"vars:\n  a: " + nested(31, "1"), "job.yaml:2: " + message},
                  {"vars:\n  a: &a " + nested(20, "1") + "\n  b: " + nested(20, "*a"),
                   "job.yaml:3: " + message}});
}

TEST_CASE("a job that expands exponentially is refused") {
  std::string aliases = "vars:\n  v0: &v0 laugh\n";
  std::string lists = aliases;
  std::string texts = "vars:\n  v0: " + std::string(1000, 'a') + "\n";
  for (int level = 1; level < 25; ++level) {
    aliases += fmt::format("  v{0}: &v{0} [*v{1}, *v{1}, *v{1}, *v{1}]\n", level, level - 1);
    lists += fmt::format("  v{0}: [$v{1}, $v{1}, $v{1}, $v{1}]\n", level, level - 1);
    texts += fmt::format("  v{0}: $v{1}$v{1}$v{1}$v{1}\n", level, level - 1);
  }
  for (const std::string& text : {aliases, lists, texts}) {
    CHECK_THAT(refusal(request_with_files(text)),
               ContainsSubstring("grow past the limit of 32 MiB"));
  }
}

TEST_CASE("a job file is loaded up to 1 MiB") {
  const ScratchFolder folder;
  const std::filesystem::path file = folder / "job.yaml";
  const auto load_error = [](const std::filesystem::path& path) {
    return job_error_of([&] { job::load_request(path); });
  };
  CHECK(load_error(file) ==
        file.string() + ": cannot read the job file: No such file or directory");
  CHECK_THAT(load_error(folder.path()), EndsWith("Is a directory"));

  std::ofstream(file).close();
  CHECK(load_error(file) == file.string() + ": the job file is empty");

  std::ofstream(file) << std::string(1 << 20, '#');
  const job::Request request = job::load_request(file);
  CHECK(request.text.size() == 1 << 20);
  CHECK(request.folder == folder.path());

  std::ofstream(file, std::ios::app) << '#';
  CHECK_THAT(load_error(file), ContainsSubstring("job.yaml: a job may be at most 1 MiB"));
}

}  // namespace millrace::test
