#pragma once

#include <string>
#include <vector>

#include "job/request.hpp"
#include "millrace/error.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {

/// A registry of stages that do nothing, with parameters of the common kinds.
inline const graph::Registry& small_registry() {
  using graph::Kind;
  static const graph::Registry registry({
      {.name = "blur",
       .parameters = {{.name = "sigma",
                       .required = true,
                       .minimum = 0,
                       .maximum = 1000,
                       .above_minimum = true},
                      {.name = "amount", .fallback = 1.0},
                      {.name = "edge",
                       .kind = Kind::choice,
                       .fallback = std::string("clamp"),
                       .choices = {"clamp", "mirror"}}}},
      {.name = "expr", .parameters = {{.name = "formula", .kind = Kind::texts, .required = true}}},
      {.name = "invert"},
      {.name = "mix",
       .parameters = {{.name = "mask", .kind = Kind::matrix},
                      {.name = "with", .kind = Kind::image},
                      {.name = "range", .kind = Kind::numbers, .count = 2},
                      {.name = "radius", .kind = Kind::integer, .minimum = 1, .maximum = 50},
                      {.name = "wrap", .kind = Kind::boolean}}},
      {.name = "ramp", .takes = graph::Takes::nothing},
  });
  return registry;
}

inline job::Request request_for(const std::string& text) {
  return {.text = text, .label = "job.yaml"};
}

/// Gives the input and the output on the command line, so that the text need have neither.
inline job::Request request_with_files(const std::string& text = "") {
  job::Request request = request_for(text);
  request.inputs = {{"", "in.tif"}};
  request.output = "out.tif";
  return request;
}

inline job::Job checked(const job::Request& request) {
  return job::check(request, small_registry());
}

/// The message of the job error that `action` must throw.
template <typename Action>
std::string job_error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    CHECK(error.kind() == ErrorKind::job);
    return error.what();
  }
  return "nothing was refused";
}

inline std::string refusal(const job::Request& request) {
  return job_error_of([&] { checked(request); });
}

struct Mistake {
  std::string text;
  std::string message_start;
};

inline void check_refusals(job::Request (*make_request)(const std::string&),
                           const std::vector<Mistake>& mistakes) {
  for (const auto& [text, message_start] : mistakes) {
    INFO(text.substr(0, 200));
    CHECK_THAT(refusal(make_request(text)), StartsWith(message_start));
  }
}

}  // namespace millrace::test
