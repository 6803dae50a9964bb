#include "fixture.hpp"

namespace millrace::test {

TEST_CASE("variables stand in any value, whole or as part of a text") {
  const job::Job job = checked(request_for(R"(
vars: {sigma: 2, mask: [[1, $sigma]], soft: {sigma: 7}, tag: s$sigma}
input: $$sigma costs $5.tif
stages:
  - blur: $sigma
  - mix: ${mask}
  - blur: $soft
  - expr: v * $sigma + ${sigma}0
output: ${tag}_$tag.tif
)"));
  CHECK(job.inputs[0].path == "$sigma costs $5.tif");
  CHECK(job.stages[0].arguments.number("sigma") == 2);
  CHECK(job.stages[1].arguments.matrix("mask") == graph::Matrix{{1, 2}});
  CHECK(job.stages[2].arguments.number("sigma") == 7);
  CHECK(job.stages[3].arguments.texts("formula").front() == "v * 2 + 20");
  CHECK(job.outputs[0].path == "s2_s2.tif");
}

TEST_CASE("--set changes a variable, and its text stays as typed") {
  job::Request request = request_for(R"(
vars: {sigma: 2, same: $sigma, mask: [[1]], out: }
input: in.tif
stages: [blur: $same, mix: $mask]
output: $out
)");
  request.stages = {"blur: $undeclared"};
  request.variables = {
      {"sigma", "3"}, {"mask", "[[4, 5]]"}, {"out", "{stem}: $sigma #1.tif"}, {"undeclared", "6"}};
  const job::Job job = checked(request);
  CHECK(job.stages[0].arguments.number("sigma") == 3);
  CHECK(job.stages[1].arguments.matrix("mask") == graph::Matrix{{4, 5}});
  CHECK(job.stages[2].arguments.number("sigma") == 6);
  CHECK(job.outputs[0].path == "in: $sigma #1.tif");
}

TEST_CASE("a wrong variable is refused") {
  check_refusals(
      request_with_files,
      {{"vars: {a: 1}\nstages: [blur: $b]", R"(job.yaml:2: there is no variable "b"; vars has a)"},
       {"vars: {a: $a}", R"(job.yaml:1: there is no variable "a")"},
       {"vars: {a: }\nstages: [blur: $a]", "job.yaml:2: the variable a has no value"},
       {"vars: {a: [1]}\nstages: [expr: v + $a]", "job.yaml:2: the variable a is a list or a map"},
       {"stages:\n- expr: v + ${a", R"(job.yaml:2: "${a" is no variable)"},
       {"vars: {2a: 1}", "job.yaml:1: a variable must be a name"},
       {"vars: [a]", "job.yaml:1: vars must be a map"}});

  job::Request request = request_with_files("vars: {strength: 1}");
  request.variables = {{"strenght", "2"}};
  CHECK(refusal(request) == R"(--set: the job has no variable "strenght"; vars has strength)");
}

}  // namespace millrace::test
