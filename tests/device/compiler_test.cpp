#include "device/compiler.hpp"
#include "tests/support/catch.hpp"

namespace millrace::device {

TEST_CASE("each kernel gets its own registers and spills from the build log") {
  constexpr std::string_view log =
      "ptxas info    : Compiling entry function 'blur_10' for 'sm_90a'\n"
      "ptxas         .     96 bytes stack frame, 24 bytes spill stores, 28 bytes spill loads\n"
      "ptxas info    : Used 255 registers, used 0 barriers\n"
      "ptxas info    : Compiling entry function 'silent' for 'sm_90a'\n"
      "ptxas info    : Compiling entry function 'blur_1' for 'sm_90a'\n"
      "ptxas         .     0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n"
      "ptxas info    : Used 32 registers, used 0 barriers\n";
  const auto usage_of = [&](const char* name) {
    trace::Kernel kernel{name};
    read_build_log(log, kernel);
    return std::pair(kernel.registers.value_or(-1), kernel.spill_bytes.value_or(-1));
  };
  using Usage = std::pair<int, std::int64_t>;
  CHECK(usage_of("blur_10") == Usage(255, 24));
  CHECK(usage_of("blur_1") == Usage(32, 0));
  CHECK(usage_of("silent") == Usage(-1, -1));
  CHECK(usage_of("absent") == Usage(-1, -1));
}

TEST_CASE("lines that a compiler counts from the top become those of the user's file") {
  const std::string source =
      "ours\n#line 1 \"the name int\"\nfloat int;\n#line 1 \"MILLRACE_USERS_FILE\"\none\ntwo\n";
  const auto rewritten = [&](const char* log) { return log_for_user(log, source, "k.cl"); };
  CHECK(rewritten("<kernel>:6:15: error: a\n<kernel>:5:1: note: b\n") ==
        "k.cl:2:15: error: a\nk.cl:1:1: note: b");
  CHECK(rewritten("<kernel>:3:7: error: c") == "the name int:1:7: error: c");
  CHECK(rewritten("<kernel>:1:2: note: d") == "<kernel>:1:2: note: d");
  CHECK(rewritten("error: MILLRACE_USERS_FILE:6:1: e") == "error: k.cl:6:1: e");
}

}  // namespace millrace::device
