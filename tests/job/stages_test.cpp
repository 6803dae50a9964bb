#include <locale>

#include "fixture.hpp"

namespace millrace::test {

TEST_CASE("a stage is a bare word, a bare value or a map, and gets its defaults") {
  const job::Job job = checked(request_with_files(R"(stages:
  - invert
  - blur: 2
  - blur: {sigma: +.5, amount: -1e2, edge: mirror}
  - expr: 5
  - expr: ['min(v, 9)', v]
  - mix: [[1, 2], [3, 4]]
  - mix: {with: input, range: [-1, 1], radius: 010, wrap: true}
)"));
  REQUIRE(job.stages.size() == 7);
  CHECK(job.stages[0].definition->name == "invert");
  CHECK(job.stages[1].place == "job.yaml:3");
  CHECK(job.stages[1].arguments.number("sigma") == 2);
  CHECK(job.stages[1].arguments.number("amount") == 1);
  CHECK(job.stages[1].arguments.text("edge") == "clamp");
  CHECK(job.stages[2].arguments.number("sigma") == 0.5);
  CHECK(job.stages[2].arguments.number("amount") == -100);
  CHECK(job.stages[3].arguments.texts("formula") == std::vector<std::string>{"5"});
  CHECK(job.stages[4].arguments.texts("formula") == std::vector<std::string>{"min(v, 9)", "v"});
  CHECK(job.stages[5].arguments.matrix("mask") == graph::Matrix{{1, 2}, {3, 4}});
  CHECK_FALSE(job.stages[5].arguments.has("radius"));
  CHECK(job.stages[6].arguments.text("with") == "input");
  CHECK(job.stages[6].arguments.numbers("range") == std::vector<double>{-1, 1});
  CHECK(job.stages[6].arguments.integer("radius") == 10);
  CHECK(job.stages[6].arguments.flag("wrap"));
}

TEST_CASE("numbers ignore the locale") {
  struct German : std::numpunct<char> {
   protected:
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global(std::locale(std::locale(), new German));
  const job::Job job = checked(request_with_files("stages: [blur: 1.500]"));
  std::locale::global(before);
  CHECK(job.stages[0].arguments.number("sigma") == 1.5);
}

TEST_CASE("a stage takes the result before it or the one that it names") {
  const job::Job job = checked(request_for(R"(
inputs: {red: r.tif, nir: n.tif}
stages:
  - blur: 1
    as: soft
  - {from: nir, invert: }
  - invert
outputs: [{from: soft, path: soft.tif}, last.tif]
)"));
  CHECK(job.stages[0].from == 0U);
  CHECK(job.stages[0].name == "soft");
  CHECK(job.stages[1].from == 1U);
  CHECK(job.stages[2].from == 3U);
  CHECK(job.outputs[0].from == 2);
  CHECK(job.outputs[1].from == 4);
}

TEST_CASE("a job that starts with a generator needs no input") {
  const job::Job job = checked(request_for("stages: [ramp, invert]\noutput: a.tif"));
  CHECK(job.inputs.empty());
  CHECK_FALSE(job.stages[0].from);
  CHECK(job.stages[1].from == 0U);
  CHECK(job.outputs[0].from == 1);
}

TEST_CASE("-s appends stages") {
  job::Request request = request_with_files("stages: [invert]");
  request.stages = {"blur: 2", "{expr: 'min(v, 1)', as: low}"};
  const job::Job job = checked(request);
  CHECK(job.stages[1].place == "-s");
  CHECK(job.stages[2].name == "low");
  CHECK(job.outputs[0].from == 3);

  request.stages = {"blur:2"};
  CHECK(refusal(request) ==
        R"(-s: "blur:2" is no stage; put a colon and a space after the stage's name)");
}

TEST_CASE("a wrong argument is refused with its place, its value and the accepted values") {
  const auto in_stages = [](const std::string& text) {
    return request_with_files("stages:\n- " + text);
  };
  const std::string sigma = "job.yaml:2: blur's sigma must be a number above 0 and up to 1000";
  check_refusals(
      in_stages,
      {{"blur:\n    sigma: 1\n    amuont: 2",
        R"(job.yaml:4: blur has no parameter "amuont"; it takes sigma, amount, edge)"},
       {"blur: 0", sigma + R"(, not "0")"},
       {"blur: 1,5", sigma + R"(, not "1,5")"},
       {"blur: .nan", sigma + R"(, not ".nan")"},
       {"blur: [1, 2]", sigma + ", not a list of 2"},
       {"blur: {sigma: }", sigma + ", not empty"},
       {R"(blur: "a\nb{}")", sigma + R"(, not "a\x0ab{}")"},
       {"blur: {sigma: 1, amount: inf}", "job.yaml:2: blur's amount must be a number, not"},
       {"blur", "job.yaml:2: blur needs sigma, which is a number above 0"},
       {"blur: {sigma: 1, edge: wrap}", "job.yaml:2: blur's edge must be one of clamp, mirror"},
       {"invert: 1", "job.yaml:2: invert has no parameters"},
       {"expr: []", "job.yaml:2: expr's formula must be a text or a list of texts, not empty"},
       {"expr: [[v]]", "job.yaml:2: each item in expr's formula must be a text"},
       {"mix: {radius: 1.5}", "job.yaml:2: mix's radius must be a whole number from 1 to 50"},
       {"mix: {wrap: 2}", R"(job.yaml:2: mix's wrap must be true or false, not "2")"},
       {"mix: {range: [1]}", "job.yaml:2: mix's range must be a list of 2 numbers"},
       {"mix: [1, 2]", "job.yaml:2: each row in mix's mask must be a list of numbers"},
       {"mix: [[1, 2], [3]]", "job.yaml:2: each row in mix's mask must be a list of 2 like"},
       {"mix: [[1, x]]", R"(job.yaml:2: each item in mix's mask must be a number, not "x")"},
       {"mix: {with: own}\n  as: own",
        "job.yaml:2: mix's with must be the name of an input or of an earlier result (input)"}});
}

TEST_CASE("a malformed stage is refused with its remedy") {
  check_refusals(
      request_with_files,
      {{"stages: [blurr]",
        R"(job.yaml:1: there is no stage "blurr"; the stages are blur, expr, invert, mix, ramp)"},
       {"stages:\n  blur: 1", "job.yaml:1: stages must be a list"},
       {"stages:\n- blur:\n  sigma: 1",
        R"(job.yaml:3: only "as" and "from" may stand beside "blur", not "sigma"; indent)"},
       {"stages:\n- blur: 1\n  expr: v",
        R"(job.yaml:3: only "as" and "from" may stand beside "blur", not "expr"; start each)"},
       {"stages:\n- invert\n- as: a", "job.yaml:3: this item names no stage"},
       {"stages: [blur: {sigma: 1, as: a}]", R"(job.yaml:1: "as" is no parameter; write it)"},
       {"stages:\n- blur: 1\n  as: a-b", "job.yaml:3: as must be a name of letters"},
       {"stages:\n- blur: 1\n  as: input", R"(job.yaml:3: another image is already named "input")"},
       {"stages:\n- blur: 1\n  from: later", "job.yaml:3: from must be the name of an input"},
       {"stages:\n- ramp:\n  from: input", "job.yaml:3: ramp makes an image and takes none"}});
}

}  // namespace millrace::test
