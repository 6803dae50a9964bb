#include "stages/builtin.hpp"

namespace millrace::stages {

graph::Registry builtin_stages() {
  return graph::Registry({
#define MILLRACE_STAGE(name) name##_stage(),
#include "stage_list.inc"
#undef MILLRACE_STAGE
  });
}

}  // namespace millrace::stages
