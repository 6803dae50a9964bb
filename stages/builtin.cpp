#include "stages/builtin.hpp"

namespace millrace::stages {

stage::Registry builtin_stages() {
  return stage::Registry({
#define MILLRACE_STAGE(name) name##_stage(),
#include "stage_list.inc"
#undef MILLRACE_STAGE
  });
}

}  // namespace millrace::stages
